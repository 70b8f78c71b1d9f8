"""One scan: reading it, writing it and conforming it; and the demo's phantom."""
