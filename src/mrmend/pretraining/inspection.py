"""Teach the inspector. The chances were set by hand.

Whatever else a scanner or a pipeline does comes after the motion, and is never labelled as motion.
What is cheap to do is done anew to each crop, so that every sample has labels of its own.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts import anisotropy, blur, process
from mrmend.artifacts.scanner.scene import log_uniform
from mrmend.artifacts.settings import DEFAULTS
from mrmend.core.filters import box, pool, spread, window
from mrmend.core.geometry import apply_along, band_limited, interpolation_matrix
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Lesson, faults, mean_in, without
from mrmend.pretraining.motion import MM, NUISANCES, block_of, geometry_of
from mrmend.pretraining.variety import brightness, varied
from mrmend.quality.networks import FLOORS, TILE, UNITS, Inspector
from mrmend.training.objective import Loss

_CHANCES = NUISANCES | {
    "motion": 1.0,
    "noise": 0.5,
    "interpolation": 0.35,
    "ghosting": 0.1,
    "spike": 0.08,
    "zipper": 0.06,
    "wrap": 0.04,
}
_STRENGTHS = {
    "motion": {"degrees": [0.7, 9.0], "restlessness": [0.7, 6.0]},
    "noise": {"std": [0.004, 0.06]},
    "ghosting": {"intensity": [0.05, 0.9]},
}
_WORST = 0.12  # The RMS error up to which motion is magnified.
_WEIGHTS = (2, 0.6, *[0.15] * 6)  # Of each estimate in the loss.
# The still scan, motion's error, the noise in the still scan, and the mask; places in the brain;
# and the head.
_Draw = tuple[Tensor, np.ndarray, Head]
_Batch = tuple[Tensor, Tensor]


class Inspecting(Lesson):
    """Each crop is shown twice, with more and with less of its motion, and otherwise alike."""

    network: Inspector

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> _Draw:
        protocol, shape, centre = block_of(source := pick(0.15), random)
        head, brain = varied(source, random, shape, centre=centre)
        records = faults(random, protocol, _CHANCES, **_STRENGTHS)
        quiet = without(records, "motion")
        if random.random() < 0.12:  # A few large moves.
            size, axis = random.uniform(0.05, 1), protocol["axis"]
            ranges = dict.fromkeys(("degrees", "translation"), (-10 * size, 10 * size))
            settings = {"motion": DEFAULTS["motion"] | ranges}
            moves = process.draw(int(random.integers(2**31)), ["motion"], settings)
            moved = process.replay(head.swapaxes(axis, 2), MM, moves).swapaxes(axis, 2)
            scan = process.replay(moved, MM, quiet, brain)
        else:
            scan = process.replay(head, MM, records, brain)
        still = process.replay(head, MM, quiet, brain)
        silent = without(quiet, "noise")
        clean = still if silent == quiet else process.replay(head, MM, silent, brain)
        brain = box(process.replay(brain, MM, geometry_of(records)), 3) > random.uniform(0.5, 0.97)
        error, blocks = scan - still, [16] * 3  # A smooth change of brightness is no error.
        error -= spread(pool(error * brain, blocks) / (pool(brain.float(), blocks) + 0.05), shape)
        stack = torch.stack([still, error, still - clean, brain.float()])
        stack[:3] /= brightness(still, brain)
        places = 8 * np.argwhere(brain[::8, ::8, ::8].cpu().numpy())
        return stack, places if len(places) else np.array([shape]) // 2, source

    def batch(self, draws: list[_Draw], random: np.random.Generator) -> _Batch:
        crops, labels = [], []
        for stack, places, source in draws:
            centre = random.choice(places) + random.integers(-12, 12, 3)
            starts = (centre - TILE // 2).clip(0, np.subtract(stack.shape[1:], TILE))
            crop = window(stack, starts.tolist(), [TILE] * 3).flip([1] * random.integers(2))
            crop = crop.permute(0, *(1 + random.permutation(3))) if random.random() < 0.25 else crop
            (still, error, noise), label = _degraded(list(crop[:3].contiguous()), source, random)
            most = _WORST / mean_in(error.square(), crop[3]).add(1e-8).sqrt()
            less = log_uniform(random, [0.1, 0.7]) * (random.random() < 0.4)
            for factor in (less, most.clamp(0.5, log_uniform(random, [0.6, 2.0]))):
                crops.append(torch.stack([still + factor * error, factor * error, noise, crop[3]]))
                labels.append(label)
        return torch.stack(crops, 1), crops[0].new_tensor(labels)

    def forward(self, batch: _Batch) -> list[Loss]:
        scan, error, _, brain = batch[0]
        estimates, levels = self.network(self.network.inputs(scan, brain), brain)
        misses = functional.smooth_l1_loss(estimates, _truth(batch), reduction="none", beta=0.3)
        loss = (misses * misses.new_tensor(_WEIGHTS)).sum(1).mean()
        error, brain = error[1::2], brain[1::2]
        found = self.network.motion_error([level[1::2] for level in levels])
        left, whole = (mean_in(each.square(), brain) for each in (found - error, error))
        return [Loss(loss + 4 * (left / (whole + 1e-4)).mean(), [self.network])]

    def score(self, batch: _Batch) -> float:
        """Less than 0 by how many dB the estimate of motion is out."""
        scan, *_, brain = batch[0]
        estimates, _ = self.network(self.network.inputs(scan, brain), brain)
        return -8.686 * float((estimates - _truth(batch))[:, 0].abs().mean())


def _truth(batch: _Batch) -> Tensor:
    crops, labels = batch
    powers = labels.square() + functional.pad(mean_in(crops[1:3].square(), crops[3]).T, (0, 6))
    floors, units = labels.new_tensor([FLOORS, UNITS])
    return ((powers + floors.square()).sqrt() / units).log()


def _degraded(
    volumes: list[Tensor], source: Head, random: np.random.Generator
) -> tuple[list[Tensor], list[float]]:
    """The still scan, the error and the noise, after more faults; and the labels that those add."""
    slope = random.lognormal(0, 0.2) * (-1 if random.random() < 0.08 else 1)
    gain, own = random.lognormal(0, 0.1), source.noise * abs(slope)
    volumes = [volume * (gain * slope) for volume in volumes]
    volumes[0] += gain * (1 - slope if slope > 0 else 0.4 - slope)
    sigmas, slices, axis = [0.0] * 3, [1.0] * 3, int(random.integers(3))
    if random.random() < 0.2:
        sigmas = random.uniform(0, 2.2, 3).tolist()
        volumes, own = [blur.apply(v, MM, sigmas) for v in volumes], own / (1 + sum(sigmas))
    if random.random() < 0.5:
        real, imaginary = _noise(volumes[0], random)
        sigma = log_uniform(random, [0.005, 0.25])
        noisy = torch.add(volumes[0], real, alpha=sigma)
        noisy = noisy if random.random() < 0.2 else torch.hypot(noisy, sigma * imaginary)
        volumes = [noisy, volumes[1], volumes[2] + noisy - volumes[0]]
    way = random.random()
    if not source.is_fine:
        volumes = _coarsened(volumes, 2.0, random)
    elif way < 0.12:
        volumes, own = _coarsened(volumes, random.uniform(1.2, 2.6), random), 0.6 * own
    elif way < 0.22:
        slices[axis] = random.uniform(1.5, 6)
        volumes, own = _thickened(volumes, axis, slices[axis], random), own / slices[axis] ** 0.5
    elif way < 0.28:
        slices[axis] = random.uniform(1.5, 5)
        volumes = [anisotropy.apply(v, MM, axis, slices[axis]) for v in volumes]
    return volumes, [0.0, own * gain, *sigmas, *slices]


def _noise(like: Tensor, random: np.random.Generator) -> list[Tensor]:
    """Two fields of spread 1: white, or as interpolation leaves them."""
    shares = random.uniform(0.4, 1.2, 3).clip(max=1) if random.random() < 0.4 else np.ones(3)
    sides = np.round(shares * like.shape).astype(int).tolist()
    return [band_limited(torch.randn(sides, device=like.device), like.shape) for _ in range(2)]


def _coarsened(volumes: list[Tensor], voxel_mm: float, random: np.random.Generator) -> list[Tensor]:
    """As a scan with larger voxels is seen at 1 mm. Some come of skipping or merging voxels."""
    shape, way = volumes[0].shape, random.random()
    small = [round(side / voxel_mm) for side in shape]
    return [
        band_limited(
            band_limited(v, small)
            if way < 0.4
            else pool(v, [2] * 3)
            if way < 0.7
            else spread(v, small),
            shape,
        )
        for v in volumes
    ]


def _thickened(
    volumes: list[Tensor], axis: int, thickness: float, random: np.random.Generator
) -> list[Tensor]:
    """Slices that are averaged as they are acquired, and then repeated or interpolated."""
    size = volumes[0].shape[axis]
    count = round(size / thickness)
    places = (np.arange(size) + 0.5) * count / size - 0.5
    nearest = np.eye(count)[places.round().clip(0, count - 1).astype(int)]
    linear = np.maximum(0, 1 - np.abs(places.clip(0, count - 1)[:, None] - np.arange(count)))
    thick = [apply_along((nearest / nearest.sum(0)).T, volume, axis) for volume in volumes]
    if (way := random.integers(5)) > 2:
        return [band_limited(volume, volumes[0].shape) for volume in thick]
    back = (nearest, linear, interpolation_matrix(places, count))[way]
    return [apply_along(back, volume, axis) for volume in thick]
