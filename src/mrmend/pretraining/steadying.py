"""Teach the steadier. The chances and ranges were set by hand.

A simulated scan costs as much as many steps. So each crop of it weighs the planes of its error
anew, and has its own noise, blur and mask.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts import process
from mrmend.artifacts.scanner.scene import draw_protocol, log_uniform
from mrmend.core.filters import box, window
from mrmend.core.geometry import band_limited
from mrmend.pretraining.heads import Head
from mrmend.pretraining.inspection import MM
from mrmend.pretraining.lesson import Lesson, faults, without
from mrmend.pretraining.true_error import true_error
from mrmend.pretraining.variety import brightness, field, varied
from mrmend.training.objective import Loss

_CHANCES = {"motion": 1.0, "bias": 0.3, "partial_fourier": 0.1, "interpolation": 0.1}
_STRENGTHS = {"motion": {"nods": [3, 14], "degrees": [1.5, 9.0], "restlessness": [2.0, 8.0]}}
_AXES = (0.15, 0.77, 0.08)  # The chance of each as the phase-encoding axis.
_SHAPE, _LINE = (160, 208, 160), (176, 224, 192)  # Of a scan; and its side if that is the axis.
_TILT = 0.01  # The usual spread of the slope by which the direction of motion is mistaken.
_ERRORS = [0.012, 0.07]  # The RMS errors that crops are scaled towards.
_DB = 10 / math.log(10)
_NOISES = [0.005, 0.04], [0.04, 0.12]  # The σ of a usual scan, and of a noisy one.
_FLOOR = 0.008  # An error that is much smaller than this is lost in a scan's own noise.
_EARLY, _AROUND, _NOISE = 0.15, 0.15, 0.35  # In the loss: earlier stages, the scalp, and noise.


class Crops(NamedTuple):
    """Each is `[batch, u, v, line]`. `scans` hold `errors` and `noise`."""

    scans: Tensor
    errors: Tensor
    noise: Tensor
    brains: Tensor


class Steadying(Lesson):
    """A crop has this `side` across the lines, and is as long as the scan.

    Errors are multiplied by `boost`. A new network finds faint ones only once it knows strong ones.
    """

    def __init__(self, network: torch.nn.Module, reuse: float, side: int, boost: float) -> None:
        super().__init__(network, reuse)
        self.side, self.boost = side, boost

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Tensor:
        """`[3, u, v, line]`: the still scan, motion's error, and the soft mask of the brain."""
        axis, shape = int(random.choice(3, p=_AXES)), list(_SHAPE)
        shape[axis] = _LINE[axis]
        head, brain = varied(pick(0.05), random, shape, t2=0)
        tilt = _TILT * random.lognormal(0, 0.7)
        direction = np.where(np.arange(3) == axis, 1, random.normal(0, tilt, 3)).tolist()
        protocol = draw_protocol(random) | {"axis": axis, "direction": direction}
        records = faults(random, protocol | {"readout": 2 - (axis != 1)}, _CHANCES, **_STRENGTHS)
        scan = process.replay(head, MM, records)
        still, brain = process.replay(head, MM, without(records, "motion")), box(brain, 2)
        stack = torch.stack([still, true_error(scan, still, brain > 0.9), brain])
        stack[:2] /= brightness(still, brain)
        stack = stack.movedim(1 + axis, 3)
        return window(stack, [(stack.shape[3] - _SHAPE[1]) // 2], [_SHAPE[1]]).half()

    def batch(self, draws: list[Tensor], random: np.random.Generator) -> Crops:
        crops = [_acquired(_cropped(draw, self.side, random), self.boost, random) for draw in draws]
        return Crops(*map(torch.stack, zip(*crops, strict=True)))

    def forward(self, crops: Crops) -> list[Loss]:
        """A gain in dB counts alike in every crop."""
        errors, noise = self.network(crops.scans, crops.brains)
        around = (1 - crops.brains) * (crops.scans != 0)

        def gained(estimate: Tensor, truth: Tensor) -> Tensor:
            scalp = _gain(estimate, truth, around, 3 * _FLOOR)
            return _gain(estimate, truth, crops.brains) + _AROUND * scalp

        gain = gained(errors[-1], crops.errors)
        gain += _NOISE * gained(errors[-1] + noise, crops.errors + crops.noise)
        gain += _EARLY * sum(_gain(error, crops.errors, crops.brains) for error in errors[:-1])
        return [Loss(-gain.mean() / _DB, [self.network])]

    def score(self, crops: Crops) -> float:
        """The gain in the brain, in dB."""
        estimate = self.network(crops.scans, crops.brains).errors[-1]
        return float(_gain(estimate, crops.errors, crops.brains).mean())


def _gain(estimates: Tensor, truths: Tensor, weights: Tensor, floor: float = _FLOOR) -> Tensor:
    """In dB, for each crop."""
    before, after = (
        (errors.square() * weights).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 100) + floor**2
        for errors in (truths, truths - estimates)
    )
    return _DB * (before / after).log()


def _cropped(stack: Tensor, side: int, random: np.random.Generator) -> Tensor:
    """Somewhere in the brain, and mirrored in any way."""
    room = np.array(stack.shape[1:3]) - side
    starts = (room / 2 + random.uniform(-48, 48, 2)).clip(0, room).astype(int)
    crop = window(stack, [*starts, 0], [side, side, stack.shape[3]]).float()
    crop = crop.flip([axis for axis in (1, 2, 3) if random.random() < 0.5])
    return crop.transpose(1, 2) if random.random() < 0.5 else crop


def _acquired(crop: Tensor, boost: float, random: np.random.Generator) -> tuple[Tensor, ...]:
    """One of each of `Crops`."""
    (still, error), brain = crop[:2] * random.lognormal(0, 0.1), crop[2]
    error = _reweighed(error, random)
    size = ((error.square() * brain).sum() / (brain.sum() + 100)).sqrt() + 1e-4
    noisy = random.random() < 0.08
    error *= (log_uniform(random, _ERRORS) / size).clamp(0.3, 1.7) * boost
    scan = moved = (still + error * (random.random() > (0.5 if noisy else 0.08))).abs_()
    if noisy or random.random() < 0.7:
        unevenness = field(still, [3, 3, 5]).mul_(0.4 * random.random()).exp_()
        sigma = log_uniform(random, _NOISES[noisy]) * unevenness
        real, imaginary = torch.randn(2, *still.shape, device=still.device) * sigma
        scan = moved + real if random.random() < 0.1 else torch.hypot(moved + real, imaginary)
    parts = torch.stack([scan, moved - still, scan - moved])
    if random.random() < (0.25 if noisy else 0.5):  # As resampling blurs it.
        for axis in (1, 2, 3):
            sides = parts.roll(1, axis) + parts.roll(-1, axis)
            parts = torch.lerp(parts, sides / 2, random.uniform(0.05, 0.25))
    if random.random() < (0.4 if noisy else 0.12):  # Larger voxels, along some axes.
        sizes = random.uniform(1.1, 2.2) ** (random.random(3) < 0.75)
        coarse = [3, *np.round(np.divide(still.shape, sizes)).astype(int).tolist()]
        parts = band_limited(band_limited(parts, coarse), parts.shape)
    if (way := random.random()) < 0.3:  # Stripped, or with its air zeroed.
        parts *= brain > random.uniform(0.02, 0.5)
    elif way < 0.4:
        parts *= (box(still, 2) > random.uniform(0.04, 0.12)) | (brain > 0.1)
    return *parts, (brain > 0.5).float()


def _reweighed(error: Tensor, random: np.random.Generator) -> Tensor:
    """As if each move had been larger or smaller, and some had not been made."""
    spectrum = torch.fft.rfft(error)
    planes = np.arange(spectrum.shape[-1])
    knots = np.sort(random.uniform(0, len(planes), random.integers(4, 24)))
    gains = np.interp(planes, knots, random.lognormal(0, 0.6 * random.random(), len(knots)))
    gains *= ((planes + 3) / 20) ** random.uniform(0, 0.5)
    return torch.fft.irfft(spectrum * error.new_tensor(gains.clip(max=2)), error.shape[-1])
