"""GVTrans's generator (Korkmaz et al. 2021), and its two convolutional baselines."""

import math
import threading
from itertools import pairwise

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
from mrmend.kspace.problem import Options, Problem

ATTENTIONS = {"gvtrans": CrossAttention, "self-attention": SelfAttention, "cnn": None}
_CHANNELS = (512, 512, 512, 512, 512, 256, 128)  # At full width; each stage doubles the grid.
_SEEDING = threading.Lock()  # All threads share torch's random state.


class Unit(nn.Module):
    """Attention, a convolution modulated by the global latent, and per-channel noise (Eq. 7)."""

    def __init__(
        self, slices: int, inputs: int, outputs: int, grid: tuple[int, int], attention: type | None
    ) -> None:
        super().__init__()
        self.attention = attention(slices, inputs, grid) if attention else None
        self.convolution = Convolution(slices, inputs, outputs, 3)
        self.local_latents = per_slice(torch.randn(LATENTS, LATENT_SIZE), slices)
        self.global_latent = per_slice(torch.randn(1, LATENT_SIZE), slices)
        self.strength, self.bias = (per_slice(torch.zeros(outputs), slices) for _ in range(2))
        self.noise = per_slice(torch.randn(*grid, outputs), slices).requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        """`[slices, y, x, inputs]` to `[slices, y, x, outputs]`."""
        if self.attention:
            features = self.attention(features, self.local_latents)
        features = self.convolution(features, self.global_latent, self.bias)
        features = torch.addcmul(features, self.strength[:, None, None], self.noise)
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
        self.grid = grid
        self.skip = Convolution(slices, inputs, outputs, 1, modulated=False)

    def forward(self, features: Tensor) -> Tensor:
        """`[slices, y, x, inputs]` to `[slices, *grid, outputs]`."""
        skipped = _doubled(self.skip(features / math.sqrt(2), None), self.grid)
        return self.units(_doubled(features, self.grid)) + skipped


class Generator(nn.Module):
    """Calling it gives the two parts of complex images, `[slices, 2, *shape]`; if `real`, one.

    It starts from a learned grid of 1/64 of the shape, rounded up.
    """

    def __init__(
        self, kind: str, slices: int, shape: tuple[int, int], width: float, real: bool
    ) -> None:
        super().__init__()
        channels = [max(4, round(full * width)) for full in _CHANNELS]
        last = len(channels) - 1
        grids = [(-(-shape[0] >> n), -(-shape[1] >> n)) for n in range(last, -1, -1)]
        self.start = per_slice(torch.randn(*grids[0], channels[0]), slices)
        self.body = nn.Sequential(
            Unit(slices, channels[0], channels[0], grids[0], ATTENTIONS[kind])
        )
        for level, (inputs, outputs) in enumerate(pairwise(channels), 1):
            attention = ATTENTIONS[kind] if level < last else None
            self.body.append(Stage(slices, inputs, outputs, grids[level], attention))
        self.smooth = Convolution(slices, channels[-1], channels[-1], 3)
        self.project = Convolution(slices, channels[-1], 1 if real else 2, 1)
        self.project.weight.data.mul_(0.1)
        self.global_latent = per_slice(torch.randn(1, LATENT_SIZE), slices)
        self.bias = per_slice(torch.zeros(1 if real else 2), slices)

    def forward(self) -> Tensor:
        features = self.smooth(self.body(self.start), self.global_latent)
        return self.project(features, self.global_latent, self.bias).movedim(3, 1).float() / 2

    def units(self) -> list[Unit]:
        """From coarse to fine."""
        return [module for module in self.modules() if isinstance(module, Unit)]

    def weights(self) -> list[nn.Parameter]:
        """The parameters that are neither latents nor noise."""
        named = self.named_parameters()
        return [value for name, value in named if "latent" not in name and value.requires_grad]


def seeded(kind: str, problem: Problem, options: Options) -> Generator:
    """A generator for these slices, on their device, with the random weights of the seed."""
    slices, _, rows, columns = problem.data.shape
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(options.seed)
        generator = Generator(kind, slices, (rows, columns), options.sizes[1], problem.real)
    return generator.to(problem.data.device)


def _doubled(features: Tensor, grid: tuple[int, int]) -> Tensor:
    """Bilinear upsampling: zero insertion and the filter (1, 3, 3, 1), if the `grid` is even."""
    return functional.interpolate(features.movedim(3, 1), grid, mode="bilinear").movedim(1, 3)
