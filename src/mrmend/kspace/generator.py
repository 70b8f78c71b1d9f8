"""GVTrans's generator (Korkmaz et al. 2021), and its two convolutional baselines."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.kspace.layers import (
    LATENT_SIZE,
    LATENTS,
    Convolution,
    CrossAttention,
    SelfAttention,
    per_slice,
)

ATTENTIONS = {"gvtrans": CrossAttention, "self-attention": SelfAttention, "cnn": None}
_CHANNELS = (512, 512, 512, 512, 512, 256, 128)  # At full width; each stage doubles the grid.


class Unit(nn.Module):
    """Attention, a convolution modulated by the global latent, and per-channel noise (Eq. 7)."""

    noise: Tensor

    def __init__(
        self, slices: int, inputs: int, outputs: int, grid: tuple[int, int], attention: type | None
    ) -> None:
        super().__init__()
        self.attention = attention(slices, inputs, grid) if attention else None
        self.convolution = Convolution(slices, inputs, outputs, 3)
        self.local_latents = per_slice(torch.randn(LATENTS, LATENT_SIZE), slices)
        self.global_latent = per_slice(torch.randn(1, LATENT_SIZE), slices)
        self.strength, self.bias = (per_slice(torch.zeros(outputs, 1, 1), slices) for _ in range(2))
        self.register_buffer("noise", torch.randn(outputs, *grid))

    def forward(self, features: Tensor) -> Tensor:
        """`[slices, inputs, y, x]` to `[slices, outputs, y, x]`."""
        if self.attention:
            features = self.attention(features, self.local_latents)
        features = self.convolution(features, self.global_latent)
        features = torch.addcmul(features + self.bias, self.strength, self.noise)
        return math.sqrt(2) * functional.leaky_relu(features, 0.2, inplace=True)


class Stage(nn.Module):
    """Double the grid, and add two units to a 1×1 convolution."""

    def __init__(
        self, slices: int, inputs: int, outputs: int, grid: tuple[int, int], attention: type | None
    ) -> None:
        super().__init__()
        self.units = nn.Sequential(
            *(Unit(slices, width, outputs, grid, attention) for width in (inputs, outputs))
        )
        self.skip = Convolution(slices, inputs, outputs, 1, modulated=False)

    def forward(self, features: Tensor) -> Tensor:
        """`[slices, inputs, y, x]` to `[slices, outputs, 2y, 2x]`."""
        skipped = _doubled(self.skip(features, None))
        return (self.units(_doubled(features)) + skipped) / math.sqrt(2)


class Generator(nn.Module):
    """Calling it gives complex images `[slices, *shape]`; with `real`, ones of no phase.

    It starts from a learned grid of 1/64 of the shape, rounded up, and crops the result.
    """

    def __init__(
        self, kind: str, slices: int, shape: tuple[int, int], width: float, real: bool
    ) -> None:
        super().__init__()
        self.shape, self.real = shape, real
        channels = [max(4, round(full * width)) for full in _CHANNELS]
        last = len(channels) - 1
        rows, columns = (math.ceil(side / 2**last) for side in shape)
        self.start = per_slice(torch.randn(channels[0], rows, columns), slices)
        self.body = nn.Sequential(
            Unit(slices, channels[0], channels[0], (rows, columns), ATTENTIONS[kind])
        )
        for level in range(1, last + 1):
            grid, attention = (rows << level, columns << level), ATTENTIONS[kind]
            widths = channels[level - 1 : level + 1]
            self.body.append(
                Stage(slices, widths[0], widths[1], grid, attention if level < last else None)
            )
        self.smooth = Convolution(slices, channels[-1], channels[-1], 3)
        self.project = Convolution(slices, channels[-1], 1 if real else 2, 1)
        self.project.weight.data.mul_(0.1)
        self.global_latent = per_slice(torch.randn(1, LATENT_SIZE), slices)
        self.bias = per_slice(torch.zeros(1 if real else 2, 1, 1), slices)

    def forward(self) -> Tensor:
        features = self.smooth(self.body(self.start), self.global_latent)
        parts = (self.project(features, self.global_latent) + self.bias) / 2
        top, left = (
            (made - side) // 2 for made, side in zip(parts.shape[2:], self.shape, strict=True)
        )
        parts = parts[..., top : top + self.shape[0], left : left + self.shape[1]].float()
        return torch.complex(
            parts[:, 0], torch.zeros_like(parts[:, 0]) if self.real else parts[:, 1]
        )

    def weights(self) -> list[nn.Parameter]:
        """The parameters that are not latents."""
        return [value for name, value in self.named_parameters() if "latent" not in name]


def _doubled(features: Tensor) -> Tensor:
    """Bilinear upsampling, which is zero insertion followed by the filter (1, 3, 3, 1)."""
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")
