"""Teach the unrolled network, on squares of slices. The chances and ranges were set by hand."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.scanner.scene import log_uniform
from mrmend.core.filters import window
from mrmend.core.metrics import psnr
from mrmend.kspace.operator import Sense
from mrmend.kspace.problem import Problem
from mrmend.pretraining.acquisitions import draw_maps, draw_mask, draw_phase
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Lesson
from mrmend.pretraining.variety import varied
from mrmend.training.objective import Loss

_SIDE_MM, _SLICES, _OFFSET_MM = 220, 12, 60  # A slab; and how far it lies from the brain's middle.
_COILS, _COIL_CHANCES = (1, 2, 4, 6, 8), (0.15, 0.05, 0.2, 0.25, 0.35)
_UNWATCHED = 8  # The most rounds that come before those of the loss.
_NOISES, _TEXTURES = [0.003, 0.035], [0.004, 0.025]  # The σ in the samples, and in the truth.
_FLOOR, _COMPLEX, _EARLY = (
    0.005,
    0.2,
    0.15,
)  # In the loss: an error too small to count; two weights.


class Squares(NamedTuple):
    problem: Problem
    truths: Tensor
    unwatched: int  # Rounds before those that the gradient reaches.


class Unrolling(Lesson):
    """A square has this `side`, and the gradient reaches its last `rounds`."""

    def __init__(self, network: torch.nn.Module, reuse: float, side: int, rounds: int) -> None:
        super().__init__(network, reuse)
        self.side, self.rounds = side, rounds

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Tensor:
        """`[2, slices, y, x]`: a slab along any axis, and its brain."""
        head, axis = pick(0.15), random.integers(3)
        voxel_mm = log_uniform(random, [0.8, 1.5] if head.is_fine else [1.7, 2.2])
        across = np.arange(3) == axis
        shape = np.where(across, _SLICES, round(_SIDE_MM / voxel_mm)).tolist()
        centre = (across * random.uniform(-_OFFSET_MM, _OFFSET_MM)).tolist()
        slab = torch.stack(varied(head, random, shape, voxel_mm, centre, t2=0.3))
        slab[0] /= slab[0, ::2, ::2, ::2].quantile(0.995) + 1e-3
        return slab.movedim(1 + int(axis), 1)

    def batch(self, draws: list[Tensor], random: np.random.Generator) -> Squares:
        coils = int(random.choice(_COILS, p=_COIL_CHANCES))
        real = coils == 1 and random.random() < 0.5
        each = [_acquired(_square(draw, self.side, random), coils, real, random) for draw in draws]
        truths, data, maps, mask = map(torch.stack, zip(*each, strict=True))
        unwatched = int(random.integers(1, _UNWATCHED + 1) * (random.random() < 0.7))
        return Squares(Problem(data, Sense(maps, mask), real), truths, unwatched)

    def forward(self, squares: Squares) -> list[Loss]:
        """A gain in dB counts alike in every square."""
        rounds = self.network(squares.problem, squares.unwatched + self.rounds)
        with torch.no_grad():
            for _ in range(squares.unwatched):
                next(rounds)
        first, *_, last = rounds

        def loss(images: Tensor) -> Tensor:
            errors = (images.abs() - squares.truths.abs()).square()
            errors = errors + _COMPLEX * torch.view_as_real(images - squares.truths).square().sum(3)
            return (errors.mean((1, 2)) / _FLOOR**2).log1p().mean()

        return [Loss(loss(last) + _EARLY * loss(first), [self.network])]

    def score(self, squares: Squares) -> float:
        """The PSNR of the magnitude."""
        *_, images = self.network(squares.problem, _UNWATCHED + self.rounds)
        return psnr(float((images.abs() - squares.truths.abs()).square().mean()))


def _square(slab: Tensor, side: int, random: np.random.Generator) -> Tensor:
    """`[2, side, side]`, of a thin or a thick slice, mirrored in any way."""
    thickness = 1 if random.random() < 0.8 else int(random.integers(2, 5))
    first = random.integers(_SLICES - thickness + 1)
    spread = max(8, 0.85 * slab.shape[2] - side) / 2
    starts = (slab.shape[2] - side) / 2 + random.uniform(-spread, spread, 2)
    square = window(
        slab[:, first : first + thickness].mean(1), starts.astype(int).tolist(), [side] * 2
    )
    square = square.flip([axis for axis in (1, 2) if random.random() < 0.5])
    return square.mT if random.random() < 0.5 else square


def _acquired(
    square: Tensor, coils: int, real: bool, random: np.random.Generator
) -> tuple[Tensor, ...]:
    """The truth, its samples, the maps as calibrated, and the mask."""
    image, brain = square[0] * random.lognormal(0.05, 0.2), square[1]
    tissue = image > 0
    if random.random() < 0.5:  # Detail that nothing predicts, which must be kept where measured.
        texture = torch.randn_like(image, dtype=torch.cfloat) * 2**0.5
        image = (image + log_uniform(random, _TEXTURES) * texture).abs()
    true, maps = draw_maps(image, coils, random)
    truth = torch.polar(image, draw_phase(image, brain, random) * (not real))
    if real:
        true = maps = torch.ones_like(maps)
    elif coils > 1 and random.random() < 0.3:  # ESPIRiT leaves out the far air.
        near = torch.max_pool2d(tissue[None].float(), 9, 1, 4)[0]
        truth, maps = truth * near, maps * near
    mask = torch.from_numpy(draw_mask(len(image), coils, random)).to(image.device)[None]
    data = Sense(true[None], mask[None]).forward(truth[None])[0]
    noise = log_uniform(random, _NOISES) * (not real and random.random() < 0.93)
    return truth, data + 2**0.5 * noise * torch.randn_like(data) * mask, maps, mask
