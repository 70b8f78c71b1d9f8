"""The two rules for a scan's offset: the value that its air would have, had it no noise.

They differ in what they may assume. The protocol conforms clean scans, whose air can be found and
measured. A scan to repair may be so spoiled that its air cannot be, and subtracting the level of
noisy air would hide that noise from the stage that removes it. The shares were set by hand.
"""

import numpy as np

from mrmend.core.head import intensity_scale

_PROTOCOL_SHARE = 0.05  # Of the range: a background further from 0 than this is an offset.
_LIFTED_SHARE, _SUNKEN_SHARE = 0.01, 0.08  # The same for the lowest voxel, and for negative air.


def protocol_offset(voxels: np.ndarray, head: np.ndarray) -> np.float32:
    """For a clean scan `[x, y, z]` with its head mask: its 2nd percentile, or else 0."""
    floor, top = np.percentile(voxels, [2, 99.9])
    background = floor if head.all() else np.median(voxels[~head])
    return np.float32(floor if abs(background) > _PROTOCOL_SHARE * (top - floor) else 0)


def native_range(voxels: np.ndarray, block_means: np.ndarray) -> tuple[float, float]:
    """The offset and the scale that put the air of any scan at 0, and bright tissue at 1.

    Noise and spikes lift the air too, but they leave some voxels near 0, and their local mean is
    not negative. `block_means` are over blocks of 8³ voxels.
    """
    values, lowest = sample(voxels), float(voxels.min())
    span, air = float(np.percentile(values, 99.9)) - lowest, float(np.percentile(block_means, 10))
    offset = lowest if lowest > _LIFTED_SHARE * span or air < -_SUNKEN_SHARE * span else 0.0
    return offset, intensity_scale(values - offset) or float(voxels.max()) - offset or 1.0


def sample(voxels: np.ndarray) -> np.ndarray:
    """About two million evenly spread voxels."""
    step = max(1, round((voxels.size / 2**21) ** (1 / 3)))
    return voxels[::step, ::step, ::step]
