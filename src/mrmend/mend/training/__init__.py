"""How Mend's networks are trained."""
