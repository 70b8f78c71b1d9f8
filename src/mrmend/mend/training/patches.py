"""Patches for the refiner and the motion detector, labelled by the simulator's record.

The constants were set by hand.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mrmend.artifacts import anisotropy as thick_slices
from mrmend.artifacts.process import corrupt, draw, replay
from mrmend.artifacts.settings import Settings, strengths
from mrmend.core.filters import axis_last, pool, rms
from mrmend.core.geometry import Spacing, apply_along
from mrmend.mend.networks.motion_detector import PATCH
from mrmend.mend.networks.refiner import Task
from mrmend.mend.stages import anisotropy
from mrmend.mend.stages.motion import sudden
from mrmend.mend.training import augmentation

_MARGIN = 4  # In voxels around a patch, so that resampling does not reach its border.


class Sample(NamedTuple):
    """Two patches `[x, y, z]`. `gaps` is each plane's distance from a measured one."""

    damaged: Tensor
    clean: Tensor
    task: Task
    gaps: Tensor | None = None


class Column:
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
        coarse = volume[::4, ::4, ::4]
        chances = (coarse.clamp(0, 0.3) + 0.012).flatten().double().cpu().numpy()
        index = random.choice(len(chances), p=chances / chances.sum())
        centre = 4 * np.array(np.unravel_index(index, coarse.shape)) + random.integers(0, 4, 3)
        self.patch = [min(side, n // 8 * 8) for side, n in zip(PATCH, volume.shape, strict=True)]
        sides = [
            min(side + 2 * _MARGIN, n) for side, n in zip(self.patch, volume.shape, strict=True)
        ]
        column = volume[_around(centre[:2], sides[:2], volume.shape[:2])]
        self.window = _around([sides[0] // 2, sides[1] // 2, centre[2]], self.patch, column.shape)
        column = column.flip([axis for axis in (0, 1) if random.random() < 0.5]).contiguous()
        if varied:
            column = augmentation.scanner_look(column, self.spacing, random)
        elif random.random() < 0.3:
            column = column * math.exp(random.normal(0, 0.25))
        self.clean = column

    def sample(self, task: str) -> Sample:
        """A patch of this column, damaged for one of the refiner's `TASKS`."""
        return getattr(self, f"_{task}")()

    def _seed(self) -> int:
        return int(self.random.integers(2**62))

    def _noise(self, style: str = "torchio") -> Sample:
        clean = self.clean
        if self.random.random() < 0.2:  # What comes before noise is left to its own stage.
            before = [str(self.random.choice(["anisotropy", "blur"]))]
            clean, _ = corrupt(clean, self.spacing, self._seed(), before, self.settings, "torchio")
        clean = clean[self.window]
        (record,) = draw(self._seed(), ["noise"], self.settings, style)
        record |= {"unevenness": 0.0} if style == "scanner" else {}  # The refiner is told one σ.
        noisy = replay(clean, self.spacing, [record])
        if self.varied and self.random.random() < 0.1:
            mask = augmentation.tissue(clean, self.random)
            noisy, clean = noisy * mask, clean * mask
        std = max(1e-3, record["std"]) * math.exp(
            self.random.normal(0, 0.08 if self.varied else 0.02)
        )
        name = "rician" if style == "scanner" else "noise"
        return Sample(noisy, clean, Task(name, std, min(self.spacing)))

    def _rician(self) -> Sample:
        return self._noise("scanner")

    def _planes(self) -> Sample:
        size = self.clean.shape[2]
        drawn = thick_slices.draw(self.random, **strengths(self.settings, "anisotropy"))
        planes, _ = thick_slices.factors(size, min(drawn["downsampling"], size / 3))
        spreading, distances = anisotropy.fill(size, planes)
        spread = apply_along(spreading, self.clean[..., planes], 2)
        task = anisotropy.task(drawn["downsampling"], self.spacing[2])
        gaps = spread.new_tensor(distances[self.window[2]])
        return Sample(spread[self.window], self.clean[self.window], task, gaps)

    def _band(self) -> Sample:
        size = self.clean.shape[2]
        edge = max(2, round(size * self.random.uniform(*sudden.EDGES)))
        known, task = sudden.low_pass(self.clean, edge), sudden.task(edge, size, self.spacing[2])
        return Sample(known[self.window], self.clean[self.window], task)

    def _ringing(self) -> Sample:
        style = "torchio" if self.random.random() < 0.1 else "scanner"
        seed, clean = self._seed(), self.clean
        small = {"motion": {**self.settings["motion"], "degrees": [-2, 2], "translation": [-4, 4]}}
        (record,) = draw(seed, ["motion"], small, style)
        if style == "scanner":
            record["protocol"] |= {"axis": 2, "direction": [0, 0, 1], "readout": 1}
        moved = replay(clean, self.spacing, [record])
        moved, clean = moved[self.window], clean[self.window]
        if self.random.random() < 0.15:
            mask = augmentation.tissue(clean, self.random)
            moved, clean = moved * mask, clean * mask
        return Sample(moved, clean, Task("ringing", error_in_head(moved, clean), self.spacing[2]))


def error_in_head(damaged: Tensor, clean: Tensor) -> float:
    """The RMS difference of two patches, in which air counts for little."""
    weights = (pool(clean, [4] * 3) > 0.1) + 0.05
    errors = pool((damaged - clean).square(), [4] * 3) * weights / weights.mean()
    return max(1e-3, rms(errors.sqrt()))


def _around(centre: ArrayLike, sides: list[int], shape: torch.Size) -> tuple[slice, ...]:
    starts = np.clip(np.subtract(centre, np.array(sides) // 2), 0, np.subtract(shape, sides))
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
