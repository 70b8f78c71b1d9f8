"""Teach the inspector. The chances were set by hand.

Whatever else a scanner or a pipeline does comes after the motion, and is never labelled as motion.
What is cheap to do is done anew to each slice, so that every sample has labels of its own.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts import anisotropy, blur, process
from mrmend.artifacts.scanner.scene import draw_protocol, log_uniform
from mrmend.artifacts.settings import DEFAULTS
from mrmend.core.filters import box, pool, spread, window
from mrmend.core.geometry import apply_along, band_limited, interpolation_matrix
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Lesson, faults, without
from mrmend.pretraining.true_error import true_error
from mrmend.pretraining.variety import brightness, varied
from mrmend.quality.networks import FLOORS, UNITS
from mrmend.training.objective import Loss

MM = (1.0, 1.0, 1.0)
_CHANCES = {
    "motion": 1.0,
    "bias": 0.3,
    "partial_fourier": 0.12,
    "interpolation": 0.25,
    "ghosting": 0.1,
    "spike": 0.06,
    "zipper": 0.04,
    "stripping": 0.2,
}
_STRENGTHS = {
    "motion": {"degrees": [1.0, 8.0], "restlessness": [1.0, 5.0]},
    "ghosting": {"intensity": [0.05, 0.9]},
}
# The phase-encoding axis and the axis across the slices, with the chance of each pair.
_LAYOUTS = {(1, 0): 0.35, (1, 2): 0.3, (0, 2): 0.12, (0, 1): 0.09, (2, 0): 0.07, (2, 1): 0.07}
_SLAB, _MARGIN = 48, 12  # Slices that are simulated; and those at each end that the head leaves.
_CROP, _ROOM = (112, 80), 16  # A sample's sides, and the room around it for turning it.
_ERRORS = [0.012, 0.07]  # The RMS error of the more moved of two samples.
_ACROSS = 0.5  # Motion that rings along a slice's second axis counts for this much.
_WEIGHTS = (2, 0.6, 0.4, 0.4)  # Of each estimate in the loss.
_Draw = tuple[Tensor, Head]  # `[3, slices, u, v]`: the still scan, motion's error and the mask.
_Batch = tuple[Tensor, Tensor, Tensor]  # Slices, their masks, and the true estimates.


class Inspecting(Lesson):
    """Each slice is shown twice, with more and with less of its motion, and otherwise alike."""

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> _Draw:
        axis, thin = list(_LAYOUTS)[random.choice(len(_LAYOUTS), p=list(_LAYOUTS.values()))]
        shape, centre, source = [144, 192, 144], [0.0] * 3, pick(0.15)
        shape[axis], shape[thin] = int(random.choice([224, 256] if axis else [176, 208])), _SLAB
        centre[thin] = random.uniform(-40, 42)
        head, brain = varied(source, random, shape, centre=centre)
        protocol = draw_protocol(random) | {"axis": axis, "direction": np.eye(3)[axis].tolist()}
        records = faults(random, protocol | {"readout": 2 - (axis != 1)}, _CHANCES, **_STRENGTHS)
        quiet = without(records, "motion")
        if random.random() < 0.12:  # A few larger moves, as TorchIO's.
            ranges = dict.fromkeys(("degrees", "translation"), (-4, 4))
            settings = {"motion": DEFAULTS["motion"] | ranges}
            moves = process.draw(int(random.integers(2**31)), ["motion"], settings)
            moved = process.replay(head.swapaxes(axis, 2), MM, moves).swapaxes(axis, 2)
            scan = process.replay(moved, MM, quiet, brain)
        else:
            scan = process.replay(head, MM, records, brain)
        still, brain = (
            process.replay(head, MM, quiet, brain),
            box(brain, 3) > random.uniform(0.5, 0.97),
        )
        inner = brain.clone()
        for start in (0, _SLAB - _MARGIN):
            inner.narrow(thin, start, _MARGIN).zero_()
        stack = torch.stack([still, true_error(scan, still, inner), brain.float()])
        stack[:2] /= brightness(still, brain)
        stack = stack.permute(0, 1 + thin, 1 + axis, 4 - thin - axis)
        return stack[:, _MARGIN:-_MARGIN].contiguous(), source

    def batch(self, draws: list[_Draw], random: np.random.Generator) -> _Batch:
        samples = [sample for draw in draws for sample in _twins(*draw, random)]
        slices, brains, values = (torch.stack(part) for part in zip(*samples, strict=True))
        floors, units = values.new_tensor([FLOORS, UNITS])
        return slices, brains, (torch.hypot(values, floors) / units).log()

    def forward(self, batch: _Batch) -> list[Loss]:
        slices, brains, truth = batch
        estimates = self.network(slices, brains)
        misses = functional.smooth_l1_loss(estimates, truth, reduction="none", beta=0.3)
        weights = brains.mean((1, 2)).clamp(max=0.5)[:, None] * misses.new_tensor(_WEIGHTS)
        return [Loss(2 * (misses * weights).sum(1).mean(), [self.network])]

    def score(self, batch: _Batch) -> float:
        """Less than 0 by how many dB the estimate of motion is out."""
        return -8.686 * float((self.network(*batch[:2]) - batch[2])[:, 0].abs().mean())


def _twins(stack: Tensor, source: Head, random: np.random.Generator) -> list[_Batch]:
    """Two samples of one slice, each with its mask and the true values of its estimates."""
    count = int(random.integers(2, 5)) if random.random() < 0.15 else 1
    first = int(random.integers(stack.shape[1] - count))
    planes = stack[:, first : first + count].mean(1)
    if random.random() < 0.65:
        planes[1] = _in_bands(planes[1], random)
    across = random.random() < 0.1
    planes = planes.mT if across else planes
    sides = np.add(_CROP, 2 * _ROOM)
    starts = (planes.shape[1:] - sides) // 2 + random.integers(-28, 29, 2)
    planes = window(planes, (0, *starts), (3, *sides)).flip([1] * random.integers(2))
    volumes, own, sigma, thickness = _degraded(planes[:2], source, random)
    planes = _turned(torch.cat([volumes, planes[2:]]), random)[:, _ROOM:-_ROOM, _ROOM:-_ROOM]
    still, error, brain = *planes[:2], (planes[3] > 0.5).float()
    sizes = ((planes[1:3].square() * brain).sum((1, 2)) / (brain.sum() + 1)).sqrt() + 1e-5
    more = (log_uniform(random, _ERRORS) / sizes[0]).clamp(max=5)
    less = more * log_uniform(random, [0.1, 0.6]) * (random.random() < 0.25)
    rest = [sizes[1].square().add(own**2 / count).sqrt(), *still.new_tensor([sigma, thickness])]
    unit = sizes[0] * (_ACROSS if across else 1)
    return [(still + f * error, brain, torch.stack([f * unit, *rest])) for f in (less, more)]


def _in_bands(error: Tensor, random: np.random.Generator) -> Tensor:
    """The same poses at other times: a few runs of planes keep their error, and no others."""
    spectrum = torch.fft.rfft(error, dim=0)
    gains = np.full(len(spectrum), 0.3 * random.random() ** 2)
    for start in (random.uniform(0.15, 0.85, random.integers(2, 9)) ** 2 * len(gains)).astype(int):
        gains[start : start + random.integers(2, 7)] = random.uniform(0.5, 1.5)
    return torch.fft.irfft(spectrum * error.new_tensor(gains)[:, None], len(error), 0)


def _degraded(
    planes: Tensor, source: Head, random: np.random.Generator
) -> tuple[Tensor, float, float, float]:
    """The still slice, its error and its added noise, after more faults; then the σ of the head's
    own noise, and the blur and the thickness along the first axis.
    """
    slope = random.lognormal(0, 0.2) * (-1 if random.random() < 0.06 else 1)
    gain = random.lognormal(0, 0.1)
    planes, own = planes * (gain * slope), source.noise * abs(slope) * gain
    planes[0] += gain * (1 - slope if slope > 0 else 0.4 - slope)
    sigmas, slices, axis = [0.0] * 3, [1.0] * 3, 1 + int(random.random() < 0.3)
    if random.random() < 0.15:
        sigmas = [0.0, *random.uniform(0, 2.2, 2).tolist()]
        planes, own = blur.apply(planes, MM, sigmas), own / (1 + sum(sigmas))
    noisy = planes[0]
    if random.random() < 0.5:
        real, imaginary = _noise(planes, random) * log_uniform(random, [0.004, 0.22])
        noisy = noisy + real if random.random() < 0.2 else torch.hypot(noisy + real, imaginary)
    planes, way = torch.stack([noisy, planes[1], noisy - planes[0]]), random.random()
    if not source.is_fine:
        planes = _coarsened(planes, 2.0, random)
    elif way < 0.1:
        planes, own = _coarsened(planes, random.uniform(1.2, 2.6), random), 0.7 * own
    elif way < 0.2:
        slices[axis] = random.uniform(1.5, 6)
        planes, own = _thickened(planes, axis, slices[axis], random), own / slices[axis] ** 0.5
    elif way < 0.26:
        slices[axis] = random.uniform(1.5, 5)
        planes = anisotropy.apply(planes, MM, axis, slices[axis])
    return planes, own, sigmas[1], slices[1]


def _turned(planes: Tensor, random: np.random.Generator) -> Tensor:
    """Half of all slices are resampled, as after an alignment."""
    if random.random() < 0.5:
        return planes
    angle, (height, width) = np.radians(random.uniform(-18, 18)), planes.shape[1:]
    cos, sin, shifts = np.cos(angle), np.sin(angle), random.uniform(-0.01, 0.01, 2)
    turn = [[cos, -sin * height / width, shifts[0]], [sin * width / height, cos, shifts[1]]]
    grid = functional.affine_grid(planes.new_tensor([turn]), [1, *planes.shape], False)
    mode = "bilinear" if random.random() < 0.7 else "bicubic"
    return functional.grid_sample(planes[None], grid, mode, align_corners=False)[0]


def _noise(like: Tensor, random: np.random.Generator) -> Tensor:
    """Two fields of spread 1: white, or as interpolation leaves them."""
    shares = random.uniform(0.4, 1.2, 2).clip(max=1) if random.random() < 0.4 else np.ones(2)
    sides = np.round(shares * like.shape[1:]).astype(int).tolist()
    return band_limited(torch.randn(2, *sides, device=like.device), like.shape)


def _coarsened(planes: Tensor, voxel_mm: float, random: np.random.Generator) -> Tensor:
    """As a scan with larger voxels is seen at 1 mm. Some come of skipping or merging voxels."""
    small, way = (
        [len(planes), *(round(side / voxel_mm) for side in planes.shape[1:])],
        random.random(),
    )
    if way < 0.7:
        coarse = band_limited(planes, small) if way < 0.4 else pool(planes, [1, 2, 2])
    else:
        coarse = spread(planes, small)
    return band_limited(coarse, planes.shape)


def _thickened(planes: Tensor, axis: int, thickness: float, random: np.random.Generator) -> Tensor:
    """Slices that are averaged as they are acquired, and then repeated or interpolated."""
    size = planes.shape[axis]
    count = round(size / thickness)
    places = (np.arange(size) + 0.5) * count / size - 0.5
    nearest = np.eye(count)[places.round().clip(0, count - 1).astype(int)]
    linear = np.maximum(0, 1 - np.abs(places.clip(0, count - 1)[:, None] - np.arange(count)))
    thick = apply_along((nearest / nearest.sum(0)).T, planes, axis)
    if (way := random.integers(5)) > 2:
        return band_limited(thick, planes.shape)
    return apply_along((nearest, linear, interpolation_matrix(places, count))[way], thick, axis)
