"""A Gaussian blur, with one standard deviation in mm for each axis."""

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, apply_along


def draw(random: np.random.Generator, std: list[float]) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    return {"std": random.uniform(std[0], std[1], 3).tolist()}


def matrix(size: int, sigma: float) -> np.ndarray:
    """A sampled Gaussian of `sigma` voxels, cut at 4 sigma and mirrored at the ends."""
    radius = int(4 * sigma + 0.5)
    if radius == 0:
        return np.eye(size)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    mirrored = np.pad(np.arange(size), radius, mode="symmetric")
    taps = np.lib.stride_tricks.sliding_window_view(mirrored, len(kernel))
    weights = np.zeros((size, size))
    np.add.at(weights, (np.arange(size)[:, None], taps), kernel / kernel.sum())
    return weights


def apply(volume: torch.Tensor, spacing: Spacing, std: list[float]) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    for axis, size in enumerate(volume.shape):
        volume = apply_along(matrix(size, std[axis] / spacing[axis]), volume, axis)
    return volume
