"""Where the head is in a RAS volume, and the scale of its intensities.

The constants were set by hand on IXI heads, but for the protocol's percentile.
"""

import numpy as np
from scipy import ndimage

from mrmend.core.geometry import Spacing, contiguous

TOP_PERCENTILE = 99.9
BRAIN_PERCENTILE = 90  # Of the brain: "bright brain tissue", which in a T1 is white matter.
_SMOOTHING_MM = 6.0  # Wide enough to bridge the dark skull.
_COARSE_MM = 2.0  # Fine enough for a head's outline.
_SAMPLE_STEP = 101  # In voxels. It is prime, so that it keeps step with no grid.
_HEAD_HEIGHT_MM = 200  # Neck and shoulders below this do not pull the centre down.
_AXIAL_CUTS = ((50, 0.33), (75, 0.5))  # Below the top of the head, in mm; or as a share of a slab.
_BEHIND_CENTRE_MM = 25


def intensity_scale(voxels: np.ndarray) -> float:
    """The 99.9th percentile: the intensity that the protocol calls 1."""
    values = voxels.ravel(order="K")
    rank = TOP_PERCENTILE / 100 * (len(values) - 1)
    # A sample tells which voxels are surely darker, so that only the rest need sorting.
    bright = values[~(values < np.percentile(values[::_SAMPLE_STEP], 99))]
    if len(values) - len(bright) > rank:
        bright = values
    top = float(np.quantile(bright, 1 - (len(values) - 1 - rank) / max(1, len(bright) - 1)))
    return top if top > 0 else float(np.abs(voxels).max())


def head_mask(voxels: np.ndarray, spacing: Spacing) -> np.ndarray:
    """The largest bright object, with its holes filled in each axial plane."""
    width = [2 * int(_SMOOTHING_MM / size / 2) + 1 for size in spacing]
    smooth = ndimage.uniform_filter(voxels, width)
    low, high = np.percentile(smooth[::2, ::2, ::2], [2, 99.5])
    bright = smooth > low + 0.1 * (high - low)
    in_plane = ndimage.generate_binary_structure(3, 1)
    in_plane[:, :, [0, 2]] = False
    dark, _ = ndimage.label(np.pad(~bright, [(1, 1), (1, 1), (0, 0)], constant_values=1), in_plane)
    filled = (dark != dark[0, 0])[1:-1, 1:-1]
    objects, count = ndimage.label(filled)
    if count == 0:
        return np.ones_like(filled)
    return objects == 1 + np.bincount(objects.ravel())[1:].argmax()


def coarse_head_mask(voxels: np.ndarray, spacing: Spacing) -> tuple[np.ndarray, np.ndarray]:
    """`head_mask` on every n-th voxel, about 2 mm apart, and that n for each axis."""
    steps = np.maximum(1, np.round(_COARSE_MM / np.array(spacing) - 0.01)).astype(int)
    coarse = contiguous(voxels[:: steps[0], :: steps[1], :: steps[2]])
    return head_mask(coarse, tuple(steps * spacing)), steps


def lowest_plane(head: np.ndarray, plane_mm: float, depth_mm: float) -> int:
    """The lowest axial plane that lies within `depth_mm` of the top of the head."""
    top = int(np.flatnonzero(head.any(axis=(0, 1)))[-1])
    return max(0, top + 1 - round(depth_mm / plane_mm))


def head_centre(head: np.ndarray, plane_mm: float) -> np.ndarray:
    """The centroid of a head mask without its neck, in voxels."""
    lowest = lowest_plane(head, plane_mm, _HEAD_HEIGHT_MM)
    return np.add([index.mean() for index in np.nonzero(head[:, :, lowest:])], [0, 0, lowest])


def faceless_cuts(head: np.ndarray, spacing: Spacing) -> list[tuple[int, int]]:
    """Three planes through the brain, each as its axis and its index, that show no face.

    Two are axial, above the eyes, and one is coronal, behind the ears. None is sagittal, which
    would show the profile.
    """
    heights = np.flatnonzero(head.any(axis=(0, 1)))
    extent_mm = (heights[-1] + 1 - heights[0]) * spacing[2]
    upper, lower = (lowest_plane(head, spacing[2], min(mm, extent_mm * s)) for mm, s in _AXIAL_CUTS)
    behind = head_centre(head, spacing[2])[1] - _BEHIND_CENTRE_MM / spacing[1]
    return [(2, int(min(upper, heights[-1]))), (2, lower), (1, max(0, int(behind)))]
