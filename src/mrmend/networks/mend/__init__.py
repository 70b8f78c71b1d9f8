"""Mend: detect each artifact, invert what has an inverse, and refine what has none."""
