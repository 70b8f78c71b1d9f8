"""Patches for the refiner and the judge. The simulator's record says what each should be told."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mrmend.artifacts import anisotropy as thick_slices
from mrmend.artifacts.process import corrupt, draw, replay
from mrmend.artifacts.settings import Settings, strengths
from mrmend.core.geometry import Spacing, apply_along
from mrmend.networks.mend import anisotropy, moves
from mrmend.networks.mend.filters import axis_last, pool, rms
from mrmend.networks.mend.refiner import Task
from mrmend.networks.mend.ringing import PATCH
from mrmend.training.mend import variety

_MARGIN = 4


class Lesson(NamedTuple):
    damaged: Tensor
    clean: Tensor
    task: Task
    gaps: Tensor | None = None


class Rod:
    """A column of a scan that spans its last axis, along which the artifacts of k-space act.

    With `varied`, it is made to look like another scanner's.
    """

    def __init__(
        self,
        volume: Tensor,
        spacing: Spacing,
        random: np.random.Generator,
        settings: Settings,
        varied: bool,
    ) -> None:
        self.random, self.settings, self.varied = random, settings, varied
        axis = int(random.integers(3))
        volume, self.spacing = volume.movedim(axis, 2), axis_last(spacing, axis)
        sample = volume[::4, ::4, ::4]
        chances = (sample.clamp(0, 0.3) + 0.012).flatten().double().cpu().numpy()
        index = random.choice(len(chances), p=chances / chances.sum())
        centre = 4 * np.array(np.unravel_index(index, sample.shape)) + random.integers(0, 4, 3)
        self.patch = [min(side, n // 8 * 8) for side, n in zip(PATCH, volume.shape, strict=True)]
        sides = [
            min(side + 2 * _MARGIN, n) for side, n in zip(self.patch, volume.shape, strict=True)
        ]
        rod = volume[_around(centre[:2], sides[:2], volume.shape[:2])]
        self.window = _around([sides[0] // 2, sides[1] // 2, centre[2]], self.patch, rod.shape)
        rod = rod.flip([axis for axis in (0, 1) if random.random() < 0.5]).contiguous()
        if varied:
            rod = variety.scanner_look(rod, self.spacing, random)
        elif random.random() < 0.3:
            rod = rod * math.exp(random.normal(0, 0.25))
        self.clean = rod

    def lesson(self, task: str) -> Lesson:
        return getattr(self, f"_{task}")()

    def _seed(self) -> int:
        return int(self.random.integers(2**62))

    def _noise(self, style: str = "torchio") -> Lesson:
        clean = self.clean
        if self.random.random() < 0.2:  # What comes before noise is left to its own stage.
            before = [str(self.random.choice(["anisotropy", "blur"]))]
            clean, _ = corrupt(clean, self.spacing, self._seed(), before, self.settings, "torchio")
        clean = clean[self.window]
        noisy, (record,) = corrupt(
            clean, self.spacing, self._seed(), ["noise"], self.settings, style
        )
        if self.varied and self.random.random() < 0.1:
            mask = variety.tissue(clean, self.random)
            noisy, clean = noisy * mask, clean * mask
        told = max(1e-3, record["std"]) * math.exp(
            self.random.normal(0, 0.08 if self.varied else 0.02)
        )
        name = "rician" if style == "scanner" else "noise"
        return Lesson(noisy, clean, Task(name, told, min(self.spacing)))

    def _rician(self) -> Lesson:
        return self._noise("scanner")

    def _planes(self) -> Lesson:
        size = self.clean.shape[2]
        drawn = thick_slices.draw(self.random, **strengths(self.settings, "anisotropy"))
        planes, _ = thick_slices.factors(size, min(drawn["downsampling"], size / 3))
        spreading, distances = anisotropy.fill(size, planes)
        spread = apply_along(spreading, self.clean[..., planes], 2)
        task = anisotropy.task(drawn["downsampling"], self.spacing[2])
        gaps = spread.new_tensor(distances[self.window[2]])
        return Lesson(spread[self.window], self.clean[self.window], task, gaps)

    def _band(self) -> Lesson:
        size = self.clean.shape[2]
        edge = max(2, round(size * self.random.uniform(*moves.EDGES)))
        known, task = moves.low_pass(self.clean, edge), moves.task(edge, size, self.spacing[2])
        return Lesson(known[self.window], self.clean[self.window], task)

    def _ringing(self) -> Lesson:
        style = "torchio" if self.random.random() < 0.1 else "scanner"
        seed, clean = self._seed(), self.clean
        small = {"motion": {**self.settings["motion"], "degrees": [-2, 2], "translation": [-4, 4]}}
        (record,) = draw(seed, ["motion"], small, style)
        moved = replay(clean, self.spacing, [record | {"axis": 2} if "axis" in record else record])
        moved, clean = moved[self.window], clean[self.window]
        if self.random.random() < 0.15:
            mask = variety.tissue(clean, self.random)
            moved, clean = moved * mask, clean * mask
        return Lesson(moved, clean, Task("ringing", error_in_head(moved, clean), self.spacing[2]))


def error_in_head(damaged: Tensor, clean: Tensor) -> float:
    weights = (pool(clean, [4] * 3) > 0.1) + 0.05
    errors = pool((damaged - clean).square(), [4] * 3) * weights / weights.mean()
    return max(1e-3, rms(errors.sqrt()))


def _around(centre: ArrayLike, sides: list[int], shape: torch.Size) -> tuple[slice, ...]:
    starts = np.clip(np.subtract(centre, np.array(sides) // 2), 0, np.subtract(shape, sides))
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
