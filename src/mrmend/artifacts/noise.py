"""Additive Gaussian noise."""

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing


def draw(random: np.random.Generator, mean: list[float], std: list[float]) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    return {
        "mean": random.uniform(mean[0], mean[1]),
        "std": random.uniform(std[0], std[1]),
        "seed": int(random.integers(2**31)),
    }


def apply(
    volume: torch.Tensor, spacing: Spacing, mean: float, std: float, seed: int
) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    generator = torch.Generator(volume.device).manual_seed(seed)
    return torch.empty_like(volume).normal_(mean, std, generator=generator).add_(volume)
