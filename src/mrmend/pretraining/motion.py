"""Teach the cascade to turn a moved scan into the still one. The chances were set by hand."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts.motion import voxel_map
from mrmend.artifacts.process import replay
from mrmend.artifacts.scanner.scene import draw_protocol
from mrmend.core.files import Record
from mrmend.core.filters import window
from mrmend.core.shears import Shear
from mrmend.mend.networks.cascade import LENGTH, Cascade, plane_power
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Draw, Lesson, faults, gain, mean_in, without
from mrmend.pretraining.variety import brightness, varied
from mrmend.training.objective import Loss

MM = (1.0, 1.0, 1.0)
NUISANCES = {
    "bias": 0.4,
    "noise": 0.85,
    "partial_fourier": 0.12,
    "interpolation": 0.25,
    "zeroed_air": 0.2,
    "defacing": 0.3,
    "stripping": 0.3,
    "resampling": 0.45,
    "integers": 0.5,
}
_CROP = (48, LENGTH, 96)
_AXIS_ERROR = 0.007  # The spread of the slope of an axis that was estimated.
_OUTSIDE = 0.04  # The weight of a voxel outside the brain.


def block_of(head: Head, random: np.random.Generator) -> tuple[Record, list[int], list[float]]:
    """A protocol whose slab is not oblique, its grid, and its centre. Resampling is what tilts it.

    Artifacts spread along the phase-encoding axis alone. So on a CPU, a few slices do for a head.
    """
    protocol = draw_protocol(random)
    axis, centre = protocol["axis"], [0.0, 8.0, -8.0]
    shape = [176, int(random.choice([224, 240, 256, 256])), 176]
    shape = shape if axis else [int(random.choice([176, 192, 224])), 224, 176]
    if head.volume.is_cpu:
        shape[1 - axis], shape[2] = _CROP[0], 144
        centre[1 - axis], centre[2] = random.uniform(-45, 45), 0
    return protocol | {"direction": np.eye(3)[axis].tolist()}, shape, centre


def geometry_of(records: list[Record]) -> list[Record]:
    """Those that move the head, and so its mask."""
    return [record for record in records if record["name"] == "resampling"]


class MotionRepair(Lesson):
    """The target is the still scan, without the noise that was added to its own."""

    network: Cascade

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Draw:
        protocol, shape, centre = block_of(source := pick(0.0), random)
        head, brain = varied(source, random, shape, centre=centre)
        motion = {"degrees": [0.8, 9.0], "restlessness": [1.0, 6.0]}
        chances = NUISANCES | {"motion": 0.95}
        records = faults(random, protocol, chances, noise={"std": [0.004, 0.05]}, motion=motion)
        moved = replay(head, MM, records, brain)
        still = replay(head, MM, without(records, "motion", "noise", "integers"), brain)
        volumes, axis = [moved, still, replay(brain, MM, geometry_of(records))], protocol["axis"]
        direction = np.eye(3)[axis]
        for turn in geometry_of(records):
            to_slab = voxel_map(head.shape, MM, turn["degrees"], turn["translation"])[:3, :3]
            direction = np.linalg.solve(to_slab, direction)
        shear = Shear(shape, axis, (direction + random.normal(0, _AXIS_ERROR, 3)).tolist())
        stack = torch.stack([shear.apply(volume).swapaxes(axis, 1) for volume in volumes])
        stack[2] = stack[2] > 0.5
        stack[:2] /= brightness(stack[0], stack[2])
        sides = (stack.shape[1], LENGTH, stack.shape[3])
        stack = window(stack, (0, (stack.shape[2] - LENGTH) // 2, 0), sides)
        return Draw(stack, (min(56 if axis else 72, (shape[1 - axis] - _CROP[0]) // 2), 8, 40))

    def batch(self, draws: list[Draw], random: np.random.Generator) -> Tensor:
        crops = []
        for draw in draws:
            crop = draw.crop(_CROP, random).flip([a for a in (1, 2) if random.random() < 0.5])
            crop[:2] *= random.lognormal(0, 0.1)
            crops.append(crop)
        return torch.stack(crops, 1)

    def forward(self, batch: Tensor) -> list[Loss]:
        moved, still, brain = batch
        truth, weights = moved - still, brain + _OUTSIDE
        errors, powers = self.network(moved)
        floor = 0.05 * mean_in(truth.square(), weights) + 1e-4
        logs = [(mean_in((e - truth).square(), weights) + floor).log().mean() for e in errors]
        loss = logs[-1] + 0.15 * sum(logs[:-1])
        true_power = plane_power(torch.fft.rfft(truth, dim=2, norm="ortho")).add(1e-5).log()
        loss = loss + 0.05 * sum(functional.smooth_l1_loss(p, true_power) for p in powers)
        return [Loss(loss, [self.network])]

    def score(self, batch: Tensor) -> float:
        """The gain in the brain."""
        moved, still, brain = batch
        repaired = moved - self.network(moved)[0][-1]
        return gain(*(mean_in((each - still).square(), brain) for each in (moved, repaired)))
