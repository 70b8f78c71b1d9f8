"""The network that removes noise of any level, grain and spread, and the noise of a zipper."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mrmend.core.filters import box
from mrmend.networks.cells import CellUNet


class Denoiser(nn.Module):
    """For each voxel it gives a share of smoothing, and a residual. It is not told σ."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.body = CellUNet(2, 2, widths)

    def forward(self, volumes: Tensor) -> Tensor:
        """`[batch, x, y, z]` with bright brain tissue near 1, in and out."""
        detail = volumes - box(volumes)
        residual, share = self.body(torch.stack([2 * volumes, 8 * detail], 1)).unbind(1)
        return torch.addcmul(volumes, share, detail, value=-1).add_(residual, alpha=0.1)
