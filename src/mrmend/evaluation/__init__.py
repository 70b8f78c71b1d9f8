"""The test set, its scores, and their tables and statistics."""

UNCORRECTED = "uncorrected"  # The "model" that leaves the corrupted input as it is.
SHIPPED = "shipped"  # The method that does what `mrmend correct` does.
REAL = "real"  # The "artifact" of a real pair.
