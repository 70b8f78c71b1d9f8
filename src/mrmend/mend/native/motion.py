"""Take out the error of motion, along the direction in which the slab was really encoded.

The steadier sees the box around the brain at about 1 mm, sheared so that this direction is an axis.
Only the error that it finds is brought back to the scan's grid: the scan is never resampled.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.filters import bounds, box, rms, spread, steps_of, window
from mrmend.core.geometry import band_limited
from mrmend.core.shears import Shear, along
from mrmend.mend.native.autofocus import displacement
from mrmend.mend.networks.steadier import PLANES, Steadier
from mrmend.networks.cells import MULTIPLE
from mrmend.quality.exam import Exam
from mrmend.quality.inspection import millimetre_grid
from mrmend.quality.reasons import finding, ringing
from mrmend.runtime.devices import half_precision

_AROUND_MM, _FADE_MM = 16.0, 5.0  # The box takes in the scalp, and the repair fades at its faces.
# An axis that rings this share of the most is tried too. The inspector's wrong choices in the
# training heads were all closer than that.
_RIVAL = 0.8
_CORE = 0.95  # Autofocus takes voxels with this share of brain around them.
_EMPTY = 1e-3  # What a shear leaves of the zeros around a stripped brain is mostly less.
# A factor on each axis's trial. Most scans are encoded from front to back, and faint motion in the
# training heads was otherwise put on another axis.
_LIKELY = (0.6, 1.0, 0.6)
_TRIAL = (32, 80)  # The block of lines that an axis is tried on.


def steady(exam: Exam, steadier: Steadier) -> tuple[Tensor, Record] | None:
    """Finds the `axis`, the `direction`, and the RMS error that was `removed` from the brain.

    At best all of that was motion's, so that the rest of its square is `left`.
    """
    if not exam.ripples:
        return None
    near = bounds(exam.brain, steps_of(exam.spacing, _AROUND_MM))
    shape = exam.volume[near].shape
    grid = millimetre_grid(shape, exam.spacing)
    volume = band_limited(exam.volume[near].contiguous(), grid)
    brain = spread(exam.brain[near].float(), grid)
    spacing, seen = np.multiply(exam.spacing, shape) / grid, ringing(exam)
    slabs = [
        Slab(volume, brain, axis, exam.ripples.direction(axis), spacing)
        for axis in np.flatnonzero(seen >= _RIVAL * seen.max()).tolist()
    ]
    slab = max(slabs, key=lambda each: each.trial(steadier)) if slabs[1:] else slabs[0]
    error = band_limited(slab.error(steadier), shape)
    for axis, fade in enumerate(steps_of(exam.spacing, _FADE_MM)):
        inside = np.zeros(exam.volume.shape[axis], np.float32)
        inside[near[axis]] = 1
        share = ndimage.uniform_filter1d(inside, 2 * fade + 1, mode="nearest")[near[axis]]
        error *= along(torch.from_numpy(2 * share - 1), axis)
    result = exam.volume.clone()
    result[near] -= error
    removed = rms(error[exam.brain[near]])
    left = math.sqrt(max(0, (finding(exam, "motion")[0] or 0) ** 2 - removed**2))
    sizes = {"removed": float(f"{removed:.4g}"), "left": round(left, 5)}
    return result, exam.ripples.describe(slab.axis) | sizes


class Slab:
    """A volume at about 1 mm and its brain, with the lines of `direction` along the last axis."""

    def __init__(
        self, volume: Tensor, brain: Tensor, axis: int, direction: np.ndarray, spacing: np.ndarray
    ) -> None:
        self.axis, self.shape = axis, volume.shape
        self.shear = Shear(volume.shape, axis, (direction / spacing).tolist())
        self.lines = torch.stack([self.shear.apply(v).movedim(axis, 2) for v in (volume, brain)])
        self.lines[1].gt_(0.5)

    def trial(self, steadier: Steadier) -> float:
        """How likely the axis is: by the RMS error that is found in the middle of the brain."""
        scan, brain = self._block(_TRIAL)[0]
        return _LIKELY[self.axis] * rms(_learned(steadier, scan, brain)[brain > 0])

    def error(self, steadier: Steadier) -> Tensor:
        """On the volume's grid. Autofocus comes first, and the steadier finds what that leaves."""
        (scan, brain), starts = self._block([self.shape[axis] for axis in self.shear.others])
        error = displacement(scan, box(brain, 2) > _CORE).mul_(scan.abs() > _EMPTY)
        error += _learned(steadier, scan - error, brain)
        return self.shear.undo(
            window(error, [-n for n in starts], self.lines.shape[1:]).movedim(2, self.axis)
        )

    def _block(self, across: Sequence[int]) -> tuple[Tensor, list[int]]:
        """The central lines, in sides that suit the steadier; and where they start."""
        shape = self.lines.shape[1:]
        sides = [-(-n // MULTIPLE) * MULTIPLE for n in (*across, min(PLANES, shape[2]))]
        starts = [(n - side) // 2 for n, side in zip(shape, sides, strict=True)]
        return window(self.lines, starts, sides), starts


def _learned(steadier: Steadier, scan: Tensor, brain: Tensor) -> Tensor:
    device = next(steadier.parameters()).device
    with torch.autocast(device.type, half := half_precision(device), enabled=half is not None):
        return steadier(scan[None].to(device), brain[None].to(device)).errors[-1][0].cpu()
