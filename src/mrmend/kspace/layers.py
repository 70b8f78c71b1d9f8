"""The generator's layers. Each holds separate weights for every slice of a batch.

Features are `[slices, y, x, channels]`. Weights are stored as N(0, 1) and scaled by
1 / sqrt(fan-in) when used, so that one learning rate suits them all.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENTS, LATENT_SIZE = 16, 32  # As in the authors' sibling method, SLATER.
_KEY_SIDE = 16  # Set by hand: self-attention's keys are pooled to this grid, to bound its memory.


def per_slice(values: Tensor, slices: int) -> nn.Parameter:
    """Every slice starts alike, so its result does not depend on its batch."""
    return nn.Parameter(values.expand(slices, *values.shape).clone())


class Dense(nn.Module):
    """An affine map of `[slices, tokens, inputs]`."""

    def __init__(self, slices: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = per_slice(torch.randn(inputs, outputs), slices)
        self.bias = per_slice(torch.zeros(1, outputs), slices)
        self.gain = inputs**-0.5

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, tokens, self.weight, alpha=self.gain)


class Convolution(nn.Module):
    """With a global latent, its input channels are scaled by an affine function of that."""

    def __init__(
        self, slices: int, inputs: int, outputs: int, kernel: int, modulated: bool = True
    ) -> None:
        super().__init__()
        self.weight = per_slice(torch.randn(outputs, inputs, kernel, kernel), slices)
        self.style = Dense(slices, LATENT_SIZE, inputs) if modulated else None
        self.kernel = kernel

    def forward(
        self, features: Tensor, latent: Tensor | None, bias: Tensor | None = None
    ) -> Tensor:
        """`[slices, y, x, inputs]` to `[slices, y, x, outputs]`. `bias` is `[slices, outputs]`."""
        weight = self.weight / math.sqrt(self.weight[0, 0].numel())
        if self.style:
            weight = weight * (1 + self.style(latent))[..., None, None]
        if self.style and self.kernel > 1:  # Each filter is brought back to unit length.
            weight = weight * (weight.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
        result = functional.conv2d(
            features.movedim(0, 2).flatten(2)[None].movedim(3, 1),
            weight.flatten(0, 1),
            None if bias is None else bias.flatten(),
            padding=self.kernel // 2,
            groups=len(features),
        )
        return result.movedim(1, 3).squeeze(0).unflatten(2, (len(features), -1)).movedim(2, 0)


class CrossAttention(nn.Module):
    """Each pixel attends to the local latents, which then scale its normalised features:

        A = softmax((q(X) + p(P)) (k(W) + e(E))ᵀ / √C),    X' = X / rms(X) ⊙ (1 + γ(A v(W)))

    The maps q, p and γ are applied to the 16 latents, not to the pixels, which is the same product.
    """

    positions: Tensor

    def __init__(self, slices: int, channels: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.query, self.gamma = (Dense(slices, channels, channels) for _ in range(2))
        self.place, self.key, self.embed, self.value = (
            Dense(slices, LATENT_SIZE, channels) for _ in range(4)
        )
        self.embedding = per_slice(torch.rand(LATENTS, LATENT_SIZE), slices)
        self.register_buffer("positions", sinusoids(grid), persistent=False)

    def forward(self, features: Tensor, latents: Tensor) -> Tensor:
        """Features `[slices, y, x, channels]`, in and out."""
        pixels = features.flatten(1, 2)
        keys = (self.key(latents) + self.embed(self.embedding)) / math.sqrt(pixels.shape[2])
        logits = (keys @ self.query.weight.mT * self.query.gain) @ pixels.mT
        logits = logits + (keys @ self.place.weight.mT * self.place.gain) @ self.positions
        attention = (logits + keys @ (self.query.bias + self.place.bias).mT).softmax(1)
        scale = attention.mT @ (1 + self.gamma(self.value(latents)))
        size = torch.linalg.vector_norm(pixels, dim=2, keepdim=True).square() / pixels.shape[2]
        return (pixels * (size + 1e-8).rsqrt() * scale).view_as(features)


class SelfAttention(nn.Module):
    """Each pixel attends to the image itself, pooled to 16×16 (after Zhang et al. 2019)."""

    def __init__(self, slices: int, channels: int, grid: tuple[int, int]) -> None:
        super().__init__()
        width = max(8, channels // 4)
        self.query, self.key, self.value = (Dense(slices, channels, width) for _ in range(3))
        self.output = Dense(slices, width, channels)
        self.share = per_slice(torch.zeros(1, 1, 1), slices)
        self.keys = (min(grid[0], _KEY_SIDE), min(grid[1], _KEY_SIDE))

    def forward(self, features: Tensor, latents: Tensor) -> Tensor:
        """Features `[slices, y, x, channels]`, in and out."""
        pooled = functional.adaptive_avg_pool2d(features.movedim(3, 1), self.keys).flatten(2).mT
        parts = (self.query(features.flatten(1, 2)), self.key(pooled), self.value(pooled))
        mixed = functional.scaled_dot_product_attention(*(part[:, None] for part in parts))
        return features + self.share * self.output(mixed[:, 0]).reshape(features.shape)


def sinusoids(grid: tuple[int, int]) -> Tensor:
    """`[32, pixels]`: sines and cosines of both coordinates, which run from -1 to 1."""
    rates = 10000 ** (-torch.arange(8) / 8)
    places = torch.cartesian_prod(*(torch.linspace(-1, 1, side) for side in grid)).T
    angles = (rates[:, None, None] * places).flatten(0, 1)
    return torch.cat([angles.sin(), angles.cos()])
