"""Teach the outliner, on whole heads that are cut off and wrapped. The chances were set by hand."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts.scanner.faults import apply_wrap
from mrmend.artifacts.scanner.scene import Protocol, Scene
from mrmend.core.filters import box
from mrmend.core.shears import along
from mrmend.mend.training.augmentation import contrast
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Lesson
from mrmend.pretraining.variety import field, looks, places, sampled
from mrmend.quality.thumbnail import SIDE, VOXEL_MM
from mrmend.training.objective import Loss

_SPACING = (VOXEL_MM,) * 3
_WEIGHTS = (1, 2, 3)  # Of the three outlines, of which the last two are rare.
_BRAIN_MM = (68, 86, 66)  # From a typical brain's centre to its ends.


class Outlining(Lesson):
    """The brain is BET's, of the head before anything was done to it."""

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Tensor:
        return outlined(next(h for h in iter(lambda: pick(0.65), None) if h.is_whole), random)

    def batch(self, draws: list[Tensor], random: np.random.Generator) -> Tensor:
        return torch.stack([cube.flip([1] * random.integers(2)) for cube in draws])

    def forward(self, cubes: Tensor) -> list[Loss]:
        logits, truth = self.network(cubes[:, 0]), cubes[:, 1:].clamp(0, 1)
        misses = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        return [Loss(10 * misses.mean((0, 2, 3, 4)) @ misses.new_tensor(_WEIGHTS), [self.network])]

    def score(self, cubes: Tensor) -> float:
        """Less than 0 by the loss, in dB."""
        return -10 * float(self(cubes)[0].value.log10())


def outlined(head: Head, random: np.random.Generator) -> Tensor:
    """`[4, 64, 64, 64]`: a cube, and the true `mrmend.quality.networks.OUTLINES`."""
    centre = random.normal([0, 5, -15], [5, 9, 15])
    grid = places(head, random, [SIDE] * 3, VOXEL_MM, centre.tolist(), freedom=1.7)
    cube, brain = sampled(head.coarse, grid)
    cube = looks(cube, brain, random, VOXEL_MM)
    if random.random() < 0.25:  # Other sequences: the brain's contrast says nothing of the scalp's.
        cube = torch.lerp(cube, contrast(0.7 * cube, random, inverted=0.7) / 0.7, brain)
    line = (torch.arange(SIDE, device=cube.device) - (SIDE - 1) / 2) * VOXEL_MM
    x, y, z = (along(line, axis) + float(centre[axis]) for axis in range(3))
    folded, kept = torch.zeros_like(cube), torch.ones_like(cube)
    if random.random() < 0.35:
        cube, folded, kept = _wrapped(cube, random)
    if random.random() < 0.2:  # A ghost is no wrap.
        shift = SIDE // int(random.integers(2, 9)) * int(random.choice([-1, 1]))
        cube = cube + cube.roll(shift, int(random.integers(3))) * random.uniform(0, 0.35)
    cube = torch.hypot(cube, box(torch.rand_like(cube)) * 0.5 * random.random() ** 2)
    if random.random() < 0.3:
        kept = kept * (y * random.uniform(0.5, 1.5) - z < random.uniform(95, 150))
    if random.random() < 0.2:
        cube = cube * (box(brain) * 4 - random.uniform(0, 1.5)).clamp_(0, 1)
        folded = folded * brain
    for axis, side in np.ndindex(3, 2):  # Most fields of view end near the head, and some in it.
        if random.random() < (0.22 if axis == 2 else 0.08):
            normal = np.eye(3)[axis] * (2 * side - 1) + random.normal(0, 0.15, 3) * random.integers(
                2
            )
            depth = x * normal[0] + y * normal[1] + z * normal[2]
            edge = _BRAIN_MM[axis] + random.uniform(-35, 20)
            kept = kept * ((edge - depth) / VOXEL_MM).clamp_(0, 1)
    for axis in range(3) if random.random() < 0.5 else ():  # The ends of noisy air are no wrap.
        ends = _BRAIN_MM[axis] + random.uniform(12, 50, 2)
        kept = kept * (
            ((x, y, z)[axis] > -ends[0] - 30 * (axis == 2)) & ((x, y, z)[axis] < ends[1])
        )
    return torch.stack([cube * kept, brain * kept, brain * (1 - kept), folded * kept])


def _wrapped(cube: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """The cube, where tissue has folded in, and the field of view."""
    axis = int(random.choice(3, p=[0.22, 0.7, 0.08]))
    scene = Scene(cube, _SPACING, Protocol(axis))
    beyond = random.permutation([random.uniform(5, 65), random.uniform(-20, 25)]).tolist()
    view = (apply_wrap(torch.ones_like(cube), scene, beyond) > 0).float()
    outer = apply_wrap(cube * (1 - view), scene, beyond)
    folded = ((outer - 0.08) * 5).clamp_(0, 1)
    outer = outer * random.uniform(0.5, 1.1)
    agreement = field(cube, 4).mul_(2).cos_() if random.random() < 0.6 else 1.0
    mixed = (cube.square() + outer.square() + 2 * agreement * cube * outer).clamp_(min=0).sqrt_()
    return mixed, folded, view if random.random() < 0.8 else torch.ones_like(view)
