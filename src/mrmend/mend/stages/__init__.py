"""Mend's stages. Each is a module with `repair(volume, case)`, as `base` describes."""

# About the reverse of the order in which the artifacts arise.
ORDER = ("spike", "ghosting", "noise", "blur", "motion", "anisotropy", "bias", "gamma")
