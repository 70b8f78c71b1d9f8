"""Slices to reconstruct, scaled alike, and the settings of a fit.

The constants were tuned by hand on two heads; see docs/kspace.md.
"""

import math
from dataclasses import asdict, dataclass, replace

import torch
from torch import Tensor

from mrmend.core.files import Record
from mrmend.kspace import sizes
from mrmend.kspace.operator import Sense

_HELD_OUT, _KEPT_RADIUS = 0.06, 0.1  # A share of the samples, and of k-space's radius.


@dataclass(frozen=True)
class Options:
    """`width` is a share of the full generator's channels. It and `steps` default to the recipe's.

    `real` says that the image has no phase, which is true only of k-space made from a magnitude.
    `weight` is that of the regularisation, which held-out samples otherwise choose.
    """

    recipe: str = "averaged"
    steps: int | None = None
    width: float | None = None
    real: bool = False
    seed: int = 0
    weight: float | None = None
    device: str = "auto"

    @property
    def sizes(self) -> tuple[int, float]:
        """The generator's steps and width."""
        return sizes(self.recipe, self.steps, self.width)

    def record(self) -> Record:
        """All that a result depends on."""
        return asdict(replace(self, device=""))


@dataclass(frozen=True)
class Problem:
    """`data` is `[slices, coils, ky, kx]`, scaled so that each image is about 1 where bright."""

    data: Tensor
    sense: Sense
    real: bool

    @property
    def radius(self) -> Tensor:
        """`[ky, kx]`, on the CPU: the distance from the centre, which is 1 at k-space's sides."""
        y, x = (torch.linspace(-1, 1, side) for side in self.data.shape[2:])
        return torch.hypot(y[:, None], x)

    def residual(self, images: Tensor) -> Tensor:
        """`[slices, coils, ky, kx]`: the images' samples, less the measured ones."""
        return self.sense.forward(images).sub_(self.data)

    def error(self, images: Tensor) -> Tensor:
        """`[slices]`: the squared distance from the samples."""
        return torch.view_as_real(self.residual(images)).square().sum((1, 2, 3, 4))

    def split(self, seed: int) -> tuple[Problem, Problem]:
        """Most samples, and a few held out from beyond the centre.

        A real image's k-space mirrors itself, so a sample is held out along with its mirror.
        """
        rows, columns = self.data.shape[2:]
        chance = torch.rand(rows, columns, generator=torch.Generator().manual_seed(seed))
        mirrored = chance.flip(0, 1).roll((1 - rows % 2, 1 - columns % 2), (0, 1))
        held = (torch.minimum(chance, mirrored) < _HELD_OUT / 2) & (self.radius > _KEPT_RADIUS)
        held = held.to(self.data.device)
        return self._within(~held), self._within(held)

    def slices(self, chosen: Tensor) -> Problem:
        """Only those of a mask `[slices]`."""
        sense = Sense(self.sense.maps[chosen], self.sense.mask[chosen])
        return Problem(self.data[chosen], sense, self.real)

    def _within(self, mask: Tensor) -> Problem:
        sense = replace(self.sense, mask=self.sense.mask & mask)
        return replace(self, data=self.data * mask, sense=sense)


class Best:
    """For each slice: the `images` that have best predicted the `held` samples, and that `error`.

    A slice stops looking after `patience` worse ones in a row.
    """

    def __init__(self, held: Problem, patience: float = math.inf) -> None:
        self.held, self.patience = held, patience
        self.images = torch.zeros_like(held.data[:, 0])
        self.error = torch.full_like(self.images.real[:, 0, 0], math.inf)
        self.setting, self._waited = torch.zeros_like(self.error), torch.zeros_like(self.error)

    def consider(
        self, images: Tensor, setting: Tensor | float = 0.0, source: Tensor | None = None
    ) -> bool:
        """Keep the better ones, or their `source`, and their `setting`. False once all stop."""
        error = self.held.error(images)
        better = (error <= self.error) & (self._waited < self.patience)
        self.images = torch.where(
            better[:, None, None], images if source is None else source, self.images
        )
        self.error = torch.where(better, error, self.error)
        self.setting = torch.where(better, setting, self.setting)
        self._waited = (self._waited + 1) * ~better
        return bool((self._waited < self.patience).any())
