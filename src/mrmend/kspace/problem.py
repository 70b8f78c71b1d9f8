"""Slices to reconstruct, scaled alike, and the settings of a fit.

The constants were tuned by hand on two heads, other than those of docs/kspace.md.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mrmend.kspace.operator import Sense

_HELD_OUT, _KEPT_RADIUS = 0.06, 0.1  # A share of the samples, and of k-space's radius.


@dataclass(frozen=True)
class Options:
    """`steps` is the plain recipe's; `width` is a share of the full generator's channels.

    `real` says that the image has no phase, which is true only of k-space made from a magnitude.
    `weight` is that of the regularisation, which held-out samples otherwise choose.
    """

    recipe: str = "guided"
    steps: int = 1000
    width: float = 0.125
    real: bool = False
    seed: int = 0
    weight: float | None = None


@dataclass(frozen=True)
class Problem:
    """`data` is `[slices, coils, ky, kx]`, scaled so that each image is about 1 where bright."""

    data: Tensor
    sense: Sense
    real: bool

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
        radius = torch.hypot(torch.linspace(-1, 1, rows)[:, None], torch.linspace(-1, 1, columns))
        held = (torch.minimum(chance, mirrored) < _HELD_OUT / 2) & (radius > _KEPT_RADIUS)
        held = held.to(self.data.device)
        return self._within(~held), self._within(held)

    def _within(self, mask: Tensor) -> Problem:
        sense = replace(self.sense, mask=self.sense.mask & mask)
        return replace(self, data=self.data * mask, sense=sense)
