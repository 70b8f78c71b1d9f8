"""A network that reads the shading of each region, and fits a cubic polynomial to it.

The constants were set by hand. Stored weights depend on them.
"""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from mrmend.artifacts.bias import exponents
from mrmend.core.filters import pool
from mrmend.mend.networks.backbone import Backbone
from mrmend.quality.thumbnail import SIDE

ORDER, _CELL = 3, 4  # The polynomial's degree, as TorchIO's; a cell's side in voxels.
_CELLS = SIDE // _CELL
_LEAST_TRUST = 0.003  # The least weight of a cell, out of 1.
_USEFUL_ERROR = (
    0.15  # With a larger running error, its estimates spoil more scans than they repair.
)


class BiasEstimator(nn.Module):
    """From cubes `[batch, 64, 64, 64]` of any scale to the 20 coefficients of their log fields.

    Each cell of 4³ voxels gets an estimate and a weight. G2L attention lets it be compared with
    the same tissue across the head. `error` is the running RMS error of training.
    """

    basis: Tensor
    error: Tensor

    def __init__(self, width: int, attention: int) -> None:
        super().__init__()
        self.stem = nn.Conv3d(2 * _CELL**3, width, 1)
        self.place = nn.Conv3d(len(exponents(ORDER)), width, 1)
        self.body = Backbone((width, 2 * width), attention=attention)
        self.head = nn.Conv3d(width, 2, 1)
        self.head.weight.data.mul_(0.1)
        centres = np.linspace(-1, 1, SIDE).reshape(_CELLS, _CELL).mean(axis=1)
        grid = np.stack(np.meshgrid(centres, centres, centres, indexing="ij"), axis=-1)
        basis = torch.from_numpy((grid[..., None, :] ** exponents(ORDER)).prod(axis=-1)).float()
        self.register_buffer("basis", basis.flatten(0, 2), persistent=False)
        self.register_buffer("error", torch.tensor(0.3))

    @property
    def is_trained(self) -> bool:
        return bool(self.error < _USEFUL_ERROR)

    def forward(self, cubes: Tensor) -> Tensor:
        """`[batch, 64, 64, 64]` to coefficients `[batch, 20]`."""
        cubes = cubes.clamp(min=0)
        mass = cubes.sqrt()
        level = (cubes * mass).sum((1, 2, 3), True) / (mass.sum((1, 2, 3), True) + 1e-9)
        cubes = cubes / (level + 1e-9)
        cells = rearrange(
            cubes, "b (x i) (y j) (z k) -> b (i j k) x y z", i=_CELL, j=_CELL, k=_CELL
        )
        bright = cells.square().sum(1, True) / (cells.sum(1, True) + 1e-3) + 0.02
        inputs = torch.cat([2 * cells / bright - 1, (cells + 0.1).log().mul_(0.5)], 1)
        places = self.basis.T.reshape(1, -1, *[_CELLS] * 3)
        features = self.body(self.stem(inputs) + self.place(places)).float()
        # Without this norm and the least trust, all weights can fall to 0 and never recover.
        outputs = self.head(features * (features.square().mean(1, True) + 1e-6).rsqrt())
        with torch.autocast(cubes.device.type, enabled=False):
            offset, trust = outputs.float().flatten(2).unbind(1)
            filled = (cells > 0.1).float().mean(1).flatten(1)
            weighted = self.basis.T * (filled * ((3 * trust - 1).sigmoid() + _LEAST_TRUST))[:, None]
            prior = torch.diag(self.basis.new_tensor([1e-4] + [0.03] * (self.basis.shape[1] - 1)))
            estimates = bright.log().flatten(1) + offset
            moments = (weighted * estimates[:, None]).sum(2)
            return torch.linalg.solve(weighted @ self.basis + prior, moments)

    def spread(self, coefficients: Tensor, cubes: Tensor) -> Tensor:
        """The variance of each log field, weighted by the energy of its cube."""
        weights = pool(cubes.square(), [_CELL] * 3).flatten(1) + 1e-12
        weights = weights / weights.sum(1, True)
        fields = (coefficients[:, None] * self.basis).sum(2)
        return (weights * (fields - (weights * fields).sum(1, True)).square()).sum(1)
