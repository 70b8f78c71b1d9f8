"""The U-shaped network inside Mend's refiner and its estimator of the bias field."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from mrmend.networks.art import Layer

_WINDOW = 4  # In tokens: two layers then connect a grid of 16, and the coarsest has 8.


class Block(nn.Module):
    """Two convolutions with a gate between, and a residual.

    A `condition` scales and shifts the first.
    """

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv3d(width, width, 3, padding=1) for _ in range(2))
        self.gate = nn.Conv3d(width, width, 1)
        self.second.weight.data.mul_(0.2)
        self.modulation = nn.Linear(condition_width, 2 * width) if condition_width else None

    def forward(self, features: Tensor, condition: Tensor | None) -> Tensor:
        """Features `[batch, width, x, y, z]`, under a condition `[batch, condition_width]`."""
        hidden = self.first(features)
        if self.modulation:
            scale, shift = self.modulation(condition)[..., None, None, None].chunk(2, dim=1)
            hidden = torch.addcmul(shift, hidden, 1 + scale)
        return features + self.second(hidden * hidden.add(self.gate(features), alpha=3).sigmoid_())


class Backbone(nn.Module):
    """Features of `widths[0]` channels, in and out. Each further width halves the grid.

    `attention` layers of W-G2L-ART, local and G2L in turn, work on the coarsest grid.
    """

    def __init__(self, widths: Sequence[int], condition_width: int = 0, attention: int = 0) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.encoder = nn.ModuleList(Block(width, condition_width) for width in widths)
        self.decoder = nn.ModuleList(Block(width, condition_width) for width in widths[:-1])
        self.down = nn.ModuleList(nn.Conv3d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, 2) for fine, coarse in pairs)
        kinds = [("local", "g2l")[index % 2] for index in range(attention)]
        self.attention = nn.Sequential(*(Layer(widths[-1], 2, _WINDOW, k, "single") for k in kinds))

    def forward(self, features: Tensor, condition: Tensor | None = None) -> Tensor:
        """As for `Block`. Each side must be divisible by 2 for each further width."""
        skips = []
        for block, down in zip(self.encoder, self.down, strict=False):
            skips.append(block(features, condition))
            features = down(skips[-1])
        features = self.encoder[-1](features, condition)
        if len(self.attention):
            features = self.attention(features.movedim(1, -1).float()).movedim(-1, 1)
        for block, up in zip(reversed(self.decoder), reversed(self.up), strict=True):
            features = block(skips.pop() + up(features), condition)
        return features
