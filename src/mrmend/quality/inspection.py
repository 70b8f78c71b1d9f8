"""What the inspector makes of a brain: its motion, noise, blur and thick slices."""

import numpy as np
import torch
from torch import Tensor

from mrmend.core.filters import bounds, box, pool, spread, window
from mrmend.core.geometry import Spacing, band_limited
from mrmend.quality.networks import ESTIMATES, FLOORS, STRIDE, UNITS, Inspector

COARSEST_MM = 2.6  # The inspector was trained on voxels of up to this size.
_NEAR_MM = 0.11  # Voxels that are this near to 1 mm are taken as they are.
_SLICES = 12  # Of each kind.
_CORE = 0.8  # The share of brain around a voxel that is looked at. It leaves out about 2 mm.


def millimetre_grid(shape: tuple[int, ...], spacing: Spacing) -> list[int]:
    """The shape at which the networks see a block of this shape."""
    sides = zip(shape, spacing, strict=True)
    return [n if abs(size - 1) < _NEAR_MM else max(1, round(n * size)) for n, size in sides]


class Inspection:
    """`volume` and `core` are the box around the brain at about 1 mm, and the mask that is used.

    `estimates` has each of the inspector's `ESTIMATES` along each of the three axes.
    """

    def __init__(self, volume: Tensor, spacing: Spacing, brain: Tensor, network: Inspector) -> None:
        near = bounds(brain)
        grid = millimetre_grid(brain[near].shape, spacing)
        self.spacing = np.multiply(spacing, brain[near].shape) / grid
        sides = [-(-n // STRIDE) * STRIDE for n in grid]
        self.volume = window(band_limited(volume[near].contiguous(), grid), (0, 0, 0), sides)
        mask = window(spread(brain[near].float(), grid), (0, 0, 0), sides)
        self.core = (spread(box(pool(mask, [2] * 3)), sides) > _CORE).float()
        values = np.exp([self._along(axis, network) for axis in range(3)]) * UNITS
        # Below its floor an estimate goes on falling, so that good scans keep their order.
        values *= np.sqrt(values**2 / (values**2 + 2 * np.square(FLOORS)))
        self.estimates = dict(zip(ESTIMATES, values.T, strict=True))

    def _along(self, axis: int, network: Inspector) -> np.ndarray:
        """The mean over slices of both kinds that hold this axis, each counted by its area."""
        device, logs, areas = next(network.parameters()).device, [], []
        for thin in (other for other in range(3) if other != axis):
            volume, core = (
                v.permute(thin, axis, 3 - thin - axis) for v in (self.volume, self.core)
            )
            below = core[:, ::4, ::4].sum((1, 2)).cumsum(0)
            chosen = torch.searchsorted(below, below[-1] * torch.linspace(0.08, 0.92, _SLICES))
            logs.append(network(volume[chosen].to(device), core[chosen].to(device)).cpu())
            areas.append(core[chosen].sum((1, 2)) + 1)
        return np.average(torch.cat(logs).numpy(), 0, torch.cat(areas).numpy()).astype(float)
