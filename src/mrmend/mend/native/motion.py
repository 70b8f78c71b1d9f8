"""Repair motion with the cascade, along the slab's true axis."""

import numpy as np
from torch import Tensor

from mrmend.core.filters import bounds, steps_of, window
from mrmend.core.geometry import band_limited
from mrmend.core.shears import Shear
from mrmend.mend.networks.cascade import LENGTH
from mrmend.networks.cells import MULTIPLE
from mrmend.quality.exam import Exam
from mrmend.quality.inspection import millimetre_grid
from mrmend.runtime.devices import reduced_precision
from mrmend.training.weights import load_pretrained

_MARGIN_MM = 16.0  # Around the brain, which takes in the scalp. The repair fades out over its end.
_FADE = 5  # In voxels.


def repair(exam: Exam) -> Tensor:
    """Only the correction is resampled, so the scan itself loses no sharpness.

    It covers the lines along the phase-encoding axis that pass through the brain or near it.
    """
    axis, margins = exam.ringing["axis"], steps_of(exam.spacing, _MARGIN_MM)
    margins[axis] = steps_of(exam.spacing, LENGTH / 4)[axis]
    near = bounds(exam.brain, margins)
    block = exam.volume[near].contiguous()
    grid = millimetre_grid(block.shape, exam.spacing)
    steps = np.divide(exam.ringing["direction"], exam.spacing) * grid / block.shape
    shear = Shear(grid, axis, steps.tolist())
    straight = shear.apply(band_limited(block, grid)).swapaxes(axis, 1)
    kept = [slice(None)] * 3
    for other in shear.others:  # The corners that the shear has added hold no brain.
        kept[axis if other == 1 else other] = shear.inside[other]
    error = straight.new_zeros(straight.shape)
    error[tuple(kept)] = _faded(_error(straight[tuple(kept)], exam))
    result = exam.volume.clone()
    result[near] -= band_limited(shear.undo(error.swapaxes(axis, 1)), block.shape)
    return result


def _error(straight: Tensor, exam: Exam) -> Tensor:
    sides = [-(-side // MULTIPLE) * MULTIPLE for side in straight.shape]
    start = (straight.shape[1] - LENGTH) // 2
    volume = window(straight, (0, start, 0), (sides[0], LENGTH, sides[2]))
    with reduced_precision(exam.device):
        errors, _ = load_pretrained("cascade", exam.device)(volume[None].to(exam.device))
    return window(errors[-1][0].cpu(), (0, -start, 0), straight.shape)


def _faded(error: Tensor) -> Tensor:
    for axis in (0, 2):
        for plane in range(min(_FADE, error.shape[axis] // 2)):
            for end in (plane, -1 - plane):
                error.select(axis, end).mul_((plane + 1) / (_FADE + 1))
    return error
