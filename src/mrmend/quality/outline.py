"""Where the brain is, how much of it was cut off, and what has wrapped onto the head."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mrmend.core.geometry import Spacing, apply_along, interpolation_matrix
from mrmend.quality.networks import Outliner
from mrmend.quality.thumbnail import SIDE, VOXEL_MM, Thumbnail

_ML = VOXEL_MM**3 / 1000
_SMALLEST_ML = 100  # Set by hand: less than this is no brain.


class Outline(NamedTuple):
    """`brain` is a mask on the volume's grid, and `missing` the share of the brain that is cut off.

    Of the tissue that has wrapped, `folded_ml` is all, and `folded_on_brain_ml` lies on the brain.
    """

    brain: Tensor
    missing: float
    folded_ml: float
    folded_on_brain_ml: float


def find(volume: Tensor, spacing: Spacing, outliner: Outliner) -> Outline | None:
    """For a RAS volume of any scale, with its air at 0. None if there is no brain in it.

    The network looks at the head and its mirror image, and each region is counted only where the
    two make it likelier than not.
    """
    thumbnail = Thumbnail(volume, spacing)
    cube = thumbnail.cube().to(next(outliner.parameters()))
    own, mirrored = outliner(torch.stack([cube, cube.flip(0)])).sigmoid().cpu()
    brain, missing, folded = ((own + mirrored.flip(1)) / 2).numpy()
    parts, count = ndimage.label(brain + missing > 0.5)
    sizes = np.bincount(parts.ravel(), brain.ravel(), count + 2)[1:]
    if sizes.max() * _ML < _SMALLEST_ML:
        return None
    largest = ndimage.binary_dilation(parts == 1 + sizes.argmax())
    brain, missing, folded = brain * largest, missing * largest * (missing > 0.5), folded > 0.5
    fine = torch.from_numpy(brain)
    for axis, line in enumerate(thumbnail.coordinates(volume.shape)):
        fine = apply_along(interpolation_matrix((line + 1) * (SIDE - 1) / 2, SIDE), fine, axis)
    return Outline(
        fine > 0.5,
        float(missing.sum() / (missing.sum() + brain.sum())),
        float(folded.sum()) * _ML,
        float((folded * brain).sum()) * _ML,
    )
