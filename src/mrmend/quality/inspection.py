"""What the inspector makes of a brain: its motion, noise, blur and thick slices."""

from functools import cached_property

import numpy as np
from torch import Tensor

from mrmend.core.filters import bounds, box, pool, spread, window
from mrmend.core.geometry import Spacing, band_limited
from mrmend.quality.networks import ESTIMATES, FLOORS, TILE, UNITS, Inspector
from mrmend.runtime.devices import reduced_precision

COARSEST_MM = 2.6  # The inspector was trained on voxels of up to this size.
_NEAR_MM = 0.11  # Voxels that are this near to 1 mm are taken as they are.
_CORE = 0.8  # The share of brain around a voxel that is looked at. It leaves out about 2 mm.


def millimetre_grid(shape: tuple[int, ...], spacing: Spacing) -> list[int]:
    """The shape at which the networks see a block of this shape."""
    sides = zip(shape, spacing, strict=True)
    return [n if abs(size - 1) < _NEAR_MM else max(1, round(n * size)) for n, size in sides]


class Inspection:
    """`volume` and `core` are the box around the brain at about 1 mm, and the mask that is used."""

    def __init__(self, volume: Tensor, spacing: Spacing, brain: Tensor, network: Inspector) -> None:
        near = bounds(brain)
        grid = millimetre_grid(brain[near].shape, spacing)
        self.spacing = np.multiply(spacing, brain[near].shape) / grid
        sides = [-(-n // TILE) * TILE for n in grid]
        starts = [(n - side) // 4 * 2 for n, side in zip(grid, sides, strict=True)]
        self.volume = window(band_limited(volume[near].contiguous(), grid), starts, sides)
        mask = window(spread(brain[near].float(), grid), starts, sides)
        self.core = (spread(box(pool(mask, [2] * 3)), sides) > _CORE).float()
        self._network, core = network, self.core.to(next(network.parameters()).device)
        self._inputs = network.inputs(self.volume.to(core)[None], core[None])
        with reduced_precision(core.device):
            logs = network.estimates(self._inputs[0], core)
        values = np.exp(logs.cpu().numpy().astype(float)) * UNITS
        # Below its floor an estimate goes on falling, so that good scans keep their order.
        values = values * np.sqrt(values**2 / (values**2 + 2 * np.square(FLOORS)))
        self.estimates = {name: values[part] for name, part in ESTIMATES.items()}

    @cached_property
    def motion_error(self) -> Tensor:
        """The part of `volume` that motion has added, as far as can be told."""
        with reduced_precision(self._inputs.device):
            levels = self._network.body.encode(self._inputs)
            return self._network.motion_error(levels)[0].cpu() * self.core
