"""Teach the two networks of `mrmend check`. The chances were set by hand.

Whatever else a scanner or a pipeline does comes after the motion, and is never labelled as motion.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts import process
from mrmend.artifacts.settings import DEFAULTS
from mrmend.core.filters import box, pool, spread
from mrmend.core.geometry import apply_along, band_limited, interpolation_matrix
from mrmend.networks.cells import MULTIPLE
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Draw, Lesson, faults, mean_in, without
from mrmend.pretraining.motion import MM, NUISANCES, block_of, geometry_of
from mrmend.pretraining.outlines import outlined
from mrmend.pretraining.variety import brightness, varied
from mrmend.quality.networks import FLOORS, UNITS, Detectors
from mrmend.training.objective import Loss

_CHANCES = NUISANCES | {
    "motion": 0.8,
    "interpolation": 0.35,
    "anisotropy": 0.06,
    "blur": 0.15,
    "ghosting": 0.1,
    "spike": 0.08,
    "zipper": 0.06,
    "wrap": 0.04,
}
_STRENGTHS = {
    "motion": {"degrees": [0.4, 10.0], "restlessness": [0.5, 8.0]},
    "noise": {"std": [0.004, 0.25]},
    "blur": {"std": [0, 2.2]},
    "ghosting": {"intensity": [0.05, 0.9]},
}
_CROP, _CUBES = (96, 112, 96), 3  # Of the inspector; and the outliner's cubes with each scan.
_Batch = tuple[Tensor, Tensor, Tensor]


class Detection(Lesson):
    network: Detectors

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Draw:
        protocol, shape, centre = block_of(source := pick(0.2), random)
        head, brain = varied(source, random, shape, centre=centre)
        records = faults(random, protocol, _CHANCES, **_STRENGTHS)
        quiet, given = without(records, "motion"), {record["name"]: record for record in records}
        if "motion" in given and random.random() < 0.12:  # A few large moves, along any axis.
            size, axis = random.uniform(0.05, 1), int(random.integers(3))
            ranges = dict.fromkeys(("degrees", "translation"), (-10 * size, 10 * size))
            moves = process.draw(
                int(random.integers(2**31)), ["motion"], {"motion": DEFAULTS["motion"] | ranges}
            )
            moved = process.replay(head.swapaxes(axis, 2), MM, moves).swapaxes(axis, 2)
            scan = process.replay(moved, MM, quiet, brain)
        else:
            scan = process.replay(head, MM, records, brain)
        still = process.replay(head, MM, quiet, brain) if "motion" in given else scan
        clean = process.replay(head, MM, without(quiet, "noise"), brain)
        volumes, slices = [scan, still, clean], np.ones(3)
        if random.random() < 0.05:
            noise = torch.randn_like(scan) * random.uniform(0, 0.35)
            volumes = [scan + noise, still + noise, clean]
        if "anisotropy" in given:
            slices[given["anisotropy"]["axis"]] = given["anisotropy"]["downsampling"]
        if not source.is_fine or random.random() < 0.1:
            volumes = _coarsened(
                volumes,
                random.uniform(1.9, 2.1) if not source.is_fine else random.uniform(1.2, 2.6),
                random,
            )
        elif random.random() < 0.08:
            axis = int(random.integers(3))
            slices[axis] = max(slices[axis], thickness := random.uniform(1.5, 6))
            volumes = _thickened(volumes, axis, thickness, random)
        scan, still, clean = volumes
        brain = box(process.replay(brain, MM, geometry_of(records)), 3) > random.uniform(0.5, 0.97)
        error = (scan - still) * brain
        blocks = [16] * 3  # A smooth change of brightness is no error.
        error -= spread(pool(error, blocks) / (pool(brain.float(), blocks) + 0.05), shape) * brain
        stack = torch.stack([scan, error, still - clean, brain.float()])
        stack[:3] /= brightness(scan, brain) * random.lognormal(0, 0.04)
        blur = given["blur"]["std"] if "blur" in given else [0] * 3
        labels = scan.new_tensor([0, source.noise, *blur, *slices])
        whole = (head for head in iter(lambda: pick(0.65), None) if head.is_whole)
        cubes = [outlined(head, random) for head in islice(whole, _CUBES)]
        sides = np.minimum(_CROP, shape)
        reach = np.minimum((28, 36, 26), (shape - sides) // 2)
        return Draw(stack, reach.tolist(), (labels, cubes, sides.tolist()))

    def batch(self, draws: list[Draw], random: np.random.Generator) -> _Batch:
        sides = draws[0].labels[2]
        draws = [draw for draw in draws if draw.labels[2] == sides]
        crops = [draw.crop(sides, random).flip([1] * random.integers(2)) for draw in draws]
        cubes = [d.labels[1][random.integers(_CUBES)].flip([1] * random.integers(2)) for d in draws]
        labels = [draw.labels[0] for draw in draws]
        return (
            torch.stack([*crops, *(_twin(c, random) for c in crops)], 1),
            torch.stack(labels * 2),
            torch.stack(cubes),
        )

    def forward(self, batch: _Batch) -> list[Loss]:
        (scan, error, noise, brain), labels, cubes = batch
        inspector, cells = self.network.inspector, [MULTIPLE] * 3
        estimates, levels = inspector(scan, brain)
        squares = torch.stack([error, noise], 1).square_()
        misses = functional.smooth_l1_loss(
            estimates, _truth(squares, brain, labels), reduction="none", beta=0.2
        )
        loss = (misses * misses.new_tensor([2, 0.6, *[0.15] * 6])).sum(1).mean()
        weights = pool(brain, cells)[:, None]
        local = box(pool(squares * brain[:, None], cells)) / (box(weights) + 1e-3)
        own = labels[:, :2, None, None, None].square() + FLOORS[0] ** 2
        local_misses = inspector.local(levels[-1]) - ((local + own).log() / 2 + 4)
        loss = loss + 0.5 * mean_in(local_misses.abs(), weights).mean()
        left = mean_in((inspector.motion_error(levels) - error).square(), brain)
        loss = loss + 2 * (left / (mean_in(squares[:, 0], brain) + 1e-4)).mean()
        return [Loss(loss + 10 * self._outline_loss(cubes), [self.network])]

    def _outline_loss(self, cubes: Tensor) -> Tensor:
        logits = self.network.outliner(cubes[:, 0])
        return 3 * functional.binary_cross_entropy_with_logits(logits, cubes[:, 1:].clamp(0, 1))

    def score(self, batch: _Batch) -> float:
        """Less than 0 by how many dB the estimate of motion is out."""
        (scan, error, noise, brain), labels, _ = batch
        truth = _truth(torch.stack([error, noise], 1).square_(), brain, labels)
        return -8.686 * float((self.network.inspector(scan, brain)[0] - truth)[:, 0].abs().mean())


def _twin(crop: Tensor, random: np.random.Generator) -> Tensor:
    """The same crop with none of its motion, or with more. Beside it, only the motion differs."""
    scan, error, noise, brain = crop
    most = 0.08 / mean_in(error.square(), brain).add(1e-8).sqrt()
    factor = most.clamp(1, random.uniform(1.5, 3)) if random.random() < 0.35 else 0.0
    return torch.stack([scan + (factor - 1) * error, factor * error, noise, brain])


def _truth(squares: Tensor, brain: Tensor, labels: Tensor) -> Tensor:
    powers = labels.square() + functional.pad(mean_in(squares, brain[:, None]), (0, 6))
    floors, units = labels.new_tensor([FLOORS, UNITS])
    return ((powers + floors.square()).sqrt() / units).log()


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
