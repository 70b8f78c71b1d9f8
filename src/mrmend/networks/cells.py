"""A plain residual U-Net on cells of 2³ voxels or 2² pixels, for the shipped networks.

It has no norm, so that a voxel's result does not depend on the size of the volume around it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn

MULTIPLE = 8  # Of a volume's sides, for three levels.
# By the number of axes: a volume; its cells; rows of cells; and cells whose channels come last.
_LAYOUTS = {
    2: ("b c (x i) (y j)", "b x y (c i j)", "b x (c i j) y", "b x y (i j c) -> b (x i) (y j) c"),
    3: (
        "b c (x i) (y j) (z k)",
        "b x y z (c i j k)",
        "b x y (c i j k) z",
        "b x y z (i j k c) -> b (x i) (y j) (z k) c",
    ),
}
_CELL = {dims: dict.fromkeys("ijk"[:dims], 2) for dims in _LAYOUTS}
_CONVOLUTIONS: dict[int, Any] = {2: nn.Conv2d, 3: nn.Conv3d}


def to_cells(volumes: Tensor) -> Tensor:
    """`[batch, c, x, y, z]` to `[batch, 8c, x/2, y/2, z/2]`, with the channels last in memory."""
    if torch.is_autocast_enabled(kind := volumes.device.type):
        volumes = volumes.to(torch.get_autocast_dtype(kind))
    voxels, _, rows, _ = _LAYOUTS[dims := volumes.ndim - 2]
    # By way of rows, the two copies take an eighth of the time of one.
    return rearrange(volumes, f"{voxels} -> {rows}", **_CELL[dims]).mT.contiguous().movedim(-1, 1)


def to_voxels(cells: Tensor) -> Tensor:
    """The inverse of `to_cells`, in float32."""
    voxels, packed, *_ = _LAYOUTS[dims := cells.ndim - 2]
    return rearrange(cells.movedim(1, -1), f"{packed} -> {voxels}", **_CELL[dims]).float()


class Residual(nn.Module):
    """Two convolutions. If `flat`, each spans only the last axis and one other."""

    def __init__(self, width: int, flat: bool = False, dims: int = 3) -> None:
        super().__init__()
        first, second = ((3, 1, 3), (1, 3, 3)) if flat else (3, 3)
        self.first = _CONVOLUTIONS[dims](width, width, first, padding="same")
        self.second = _CONVOLUTIONS[dims](width, width, second, padding="same", bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class CellUNet(nn.Module):
    """From `inputs` volumes to `outputs` volumes. Each of `widths` after the first halves the grid.

    It starts with an output near 0. If `flat`, its convolutions are those of a flat `Residual`.
    """

    def __init__(
        self, inputs: int, outputs: int, widths: Sequence[int], flat: bool = False, dims: int = 3
    ) -> None:
        super().__init__()
        pairs, convolution, cell = list(pairwise(widths)), _CONVOLUTIONS[dims], 2**dims
        self.stem = convolution(cell * inputs, widths[0], (1, 1, 3) if flat else 3, padding="same")
        self.encoder = nn.ModuleList(Residual(width, flat, dims) for width in widths[:-1])
        self.middle = nn.Sequential(Residual(widths[-1], dims=dims))
        self.decoder = nn.ModuleList(Residual(width, flat, dims) for width in widths[:-1])
        self.down = nn.ModuleList(convolution(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(convolution(coarse, cell * fine, 1) for fine, coarse in pairs)
        self.head = convolution(widths[0], cell * outputs, 1)
        for parameter in self.head.parameters():
            parameter.data.mul_(0.05)
        self.to(memory_format=torch.channels_last_3d if dims == 3 else torch.channels_last)

    def forward(self, volumes: Tensor) -> Tensor:
        """`[batch, inputs, x, y, z]` to `[batch, outputs, x, y, z]`."""
        return self.outputs(self.features(volumes))

    def outputs(self, features: Tensor) -> Tensor:
        return to_voxels(_pointwise(self.head, features).movedim(-1, 1))

    def features(self, volumes: Tensor, carried: Tensor | None = None) -> Tensor:
        """What `outputs` takes. Those of another such network can be `carried` in."""
        features, skips = self.stem(to_cells(volumes)), []
        if carried is not None:
            features += carried
        for block, down in zip(self.encoder, self.down, strict=True):
            skips.append(block(features))
            features = down(skips[-1])
        features = self.middle(features)
        for block, up in zip(reversed(self.decoder), reversed(self.up), strict=True):
            dims = features.ndim - 2
            finer = rearrange(_pointwise(up, features), _LAYOUTS[dims][3], **_CELL[dims])
            features = block(finer.movedim(-1, 1) + skips.pop())
        return features


def _pointwise(layer: Any, features: Tensor) -> Tensor:
    """A 1³ convolution, with its channels last. As a matrix product, it needs no copy."""
    return nn.functional.linear(features.movedim(1, -1), layer.weight.flatten(1), layer.bias)
