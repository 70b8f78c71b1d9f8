"""Artifacts as a scanner makes them: in complex k-space, with the magnitude kept at the end."""
