"""Measures of one scan that need no reference and no network. Mend and the review both use them."""

from mrmend.quality import noise

# By artifact, how bad it is in a RAS volume with bright tissue at 1, given its voxel sizes.
MEASURES = {"noise": lambda volume, spacing: noise.measure(volume, spacing)[0]}
