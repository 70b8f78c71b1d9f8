"""Take out the error of motion, along the direction in which the slab was really encoded.

The steadier sees the box around the brain at about 1 mm, sheared so that this direction is an axis.
Only the error that it finds is brought back to the scan's grid: the scan is never resampled.

The constants were set on simulated motion in the training heads.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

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
from mrmend.runtime.memory import check_memory

_AROUND_MM, _FADE_MM = 16.0, 5.0  # The box takes in the scalp, and the repair fades at its faces.
_CORE = 0.95  # Autofocus takes voxels with this share of brain around them.
_EMPTY = 1e-3  # What a shear leaves of the zeros around a stripped brain is mostly less.
# A factor on each axis's trial. Most scans are encoded from front to back, and faint motion in the
# training heads was otherwise put on another axis.
_LIKELY = (0.6, 1.0, 0.6)
_TRIAL = (32, 80)  # The block of lines that a direction is tried on.
_CLEAR = 0.008  # No trial on a wrong axis found half this RMS error.
_TILT, _BETTER = 0.09, 1.3  # The slope to those other tilts; the evidence that one must show.
# Cosines between the errors that autofocus and the steadier find, and autofocus's weight at each.
# Under the first, as along a wrong direction, it adds error. Over it, it finds too little.
_AGREEMENT = (0.07, 0.3), (0, 1.5)
_BYTES_A_VOXEL = 400  # Of the box at 1 mm, on a CPU. Estimated from one peak.
_EVIDENCE = attrgetter("evidence")


def steady(exam: Exam, steadier: Steadier) -> tuple[Tensor, Record] | None:
    """Finds the `axis`, the `direction`, and the RMS error that was `removed` from the brain.

    At best all of that was motion's, so that the rest of its square is `left`.
    """
    if not exam.ripples:
        return None
    near = bounds(exam.brain, steps_of(exam.spacing, _AROUND_MM))
    shape = exam.volume[near].shape
    grid = millimetre_grid(shape, exam.spacing)
    check_memory(_BYTES_A_VOXEL * math.prod(grid) * (exam.device.type == "cpu"))
    volume = band_limited(exam.volume[near].contiguous(), grid)
    brain = spread(exam.brain[near].float(), grid)
    spacing = np.multiply(exam.spacing, shape) / grid
    slab = _likeliest(exam, partial(Slab, volume, brain, spacing, steadier))
    error = band_limited(slab.error(), shape)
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
    return result, exam.ripples.describe(slab.axis, slab.direction) | sizes


def _likeliest(exam: Exam, tried: Callable[[int, np.ndarray], Slab]) -> Slab:
    """Each axis in the order of its ringing, until one is clear. If none is, other tilts too."""
    assert exam.ripples
    seen, slabs = ringing(exam), []
    for axis in [axis for axis in np.argsort(-seen).tolist() if seen[axis]]:
        slabs += [tried(axis, direction) for direction in exam.ripples.directions(axis)]
        if (best := max(slabs, key=_EVIDENCE)).evidence > _CLEAR:
            return best
    across = np.delete(np.eye(3), best.axis, 0)
    tilts = best.direction + _TILT * np.vstack([across, -across])
    other = max((tried(best.axis, tilt / np.linalg.norm(tilt)) for tilt in tilts), key=_EVIDENCE)
    return other if other.evidence > _BETTER * best.evidence else best


class Slab:
    """A volume at about 1 mm and its brain, as if they had been encoded along `direction`.

    The steadier is tried on the middle of the brain. The error that it finds is the `evidence`.
    """

    def __init__(
        self,
        volume: Tensor,
        brain: Tensor,
        spacing: np.ndarray,
        steadier: Steadier,
        axis: int,
        direction: np.ndarray,
    ) -> None:
        self.axis, self.direction, self.steadier = axis, direction, steadier
        self.volumes = torch.stack([volume, brain]).movedim(1 + axis, 3)
        steps = (direction / spacing).tolist()
        along_lines = steps.pop(axis)
        self.slopes = [step / along_lines for step in steps]
        scan, brain, _ = self._lines(_TRIAL)
        self.trial = _learned(steadier, scan, brain) * brain
        self.evidence = _LIKELY[axis] * rms(self.trial[brain > 0])

    def error(self) -> Tensor:
        """On the volume's grid. Autofocus comes first, and the steadier finds what that leaves."""
        scan, brain, back = self._lines(self.volumes.shape[1:3])
        error = displacement(scan, box(brain, 2) > _CORE).mul_(scan.abs() > _EMPTY)
        shared = _middle(error * brain, self.trial.shape)
        cosine = functional.cosine_similarity(shared.flatten(), self.trial.flatten(), 0)
        error *= np.interp(float(cosine), *_AGREEMENT)
        error += _learned(self.steadier, scan - error, brain)
        return back(error).movedim(2, self.axis)

    def _lines(self, across: Sequence[int]) -> tuple[Tensor, Tensor, Callable[[Tensor], Tensor]]:
        """The middle of the scan and of the brain, sheared; and what undoes that."""
        *whole, length = self.volumes.shape[1:]
        sides = [-(-n // MULTIPLE) * MULTIPLE for n in (*across, min(PLANES, length))]
        reached = [
            min(n + n % 2, side + 2 * math.ceil(abs(slope) * length / 2) + MULTIPLE)
            for n, side, slope in zip(whole, sides, self.slopes, strict=False)
        ]
        shear = Shear([*reached, length], 2, [*self.slopes, 1])
        sheared = [shear.apply(each) for each in _middle(self.volumes, [*reached, length])]
        rooms = [part.start or 0 for part in shear.inside]
        starts = np.add(rooms, _starts([*reached, length], sides))
        scan, brain = (window(each, starts.tolist(), sides) for each in sheared)
        shape = sheared[0].shape

        def back(lines: Tensor) -> Tensor:
            return _middle(shear.undo(window(lines, (-starts).tolist(), shape)), [*whole, length])

        return scan, brain.gt_(0.5), back


def _starts(shape: Sequence[int], sides: Sequence[int]) -> list[int]:
    return [n // 2 - side // 2 for n, side in zip(shape, sides, strict=True)]


def _middle(volume: Tensor, sides: Sequence[int]) -> Tensor:
    return window(volume, _starts(volume.shape[-3:], sides), sides)


def _learned(steadier: Steadier, scan: Tensor, brain: Tensor) -> Tensor:
    device = next(steadier.parameters()).device
    with torch.autocast(device.type, half := half_precision(device), enabled=half is not None):
        return steadier(scan[None].to(device), brain[None].to(device)).errors[-1][0].cpu()
