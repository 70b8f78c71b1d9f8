"""A plain residual U-Net on cells of 2³ voxels, for the networks that come with mrmend.

It has no norm, so that a voxel's result does not depend on the size of the volume around it.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from einops import rearrange
from torch import Tensor, nn

MULTIPLE = 8  # Of a volume's sides, for three levels.
_VOXELS, _CELLS = "b c (x i) (y j) (z k)", "b x y z (c i j k)"
_CELL = dict.fromkeys("ijk", 2)


def to_cells(volumes: Tensor) -> Tensor:
    """`[batch, c, x, y, z]` to `[batch, 8c, x/2, y/2, z/2]`, with the channels last in memory."""
    if torch.is_autocast_enabled(kind := volumes.device.type):
        volumes = volumes.to(torch.get_autocast_dtype(kind))
    return rearrange(volumes, f"{_VOXELS} -> {_CELLS}", **_CELL).movedim(-1, 1)


def to_voxels(cells: Tensor) -> Tensor:
    """The inverse of `to_cells`, in float32."""
    return rearrange(cells.movedim(1, -1), f"{_CELLS} -> {_VOXELS}", **_CELL).float()


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv3d(width, width, 3, padding=1)
        self.second = nn.Conv3d(width, width, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class CellUNet(nn.Module):
    """From `inputs` volumes to `outputs` volumes. Each of `widths` after the first halves the grid.

    It starts with an output near 0. `depth` counts the blocks at the coarsest level.
    """

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], depth: int = 1) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.stem = nn.Conv3d(8 * inputs, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(map(Residual, widths[:-1]))
        self.middle = nn.Sequential(*(Residual(widths[-1]) for _ in range(depth)))
        self.decoder = nn.ModuleList(map(Residual, widths[:-1]))
        self.down = nn.ModuleList(nn.Conv3d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(nn.Conv3d(coarse, 8 * fine, 1) for fine, coarse in pairs)
        self.head = nn.Conv3d(widths[0], 8 * outputs, 1)
        for parameter in self.head.parameters():
            parameter.data.mul_(0.05)
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, volumes: Tensor) -> Tensor:
        """`[batch, inputs, x, y, z]` to `[batch, outputs, x, y, z]`."""
        features, skips = self.stem(to_cells(volumes)), []
        for block, down in zip(self.encoder, self.down, strict=True):
            skips.append(block(features))
            features = down(skips[-1])
        features = self.middle(features)
        for block, up in zip(reversed(self.decoder), reversed(self.up), strict=True):
            cells = up(features).movedim(1, -1)
            finer = rearrange(cells, "b x y z (i j k c) -> b (x i) (y j) (z k) c", **_CELL)
            features = block(finer.movedim(-1, 1) + skips.pop())
        return to_voxels(self.head(features))
