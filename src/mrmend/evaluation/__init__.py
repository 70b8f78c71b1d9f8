"""The test set, its scores, and their tables and statistics."""

UNCORRECTED = "uncorrected"  # The "model" that leaves the corrupted input as it is.
