"""Thick slices: keep one plane in `downsampling` along an axis, and interpolate between them."""

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, apply_along


def draw(random: np.random.Generator, axes: list[int], downsampling: list[float]) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    return {
        "axis": int(random.choice(axes)),
        "downsampling": random.uniform(downsampling[0], downsampling[1]),
    }


def factors(size: int, downsampling: float) -> tuple[np.ndarray, np.ndarray]:
    """The planes nearest to a centred coarse grid, and the linear interpolation back from it.

    The coarse grid has floor(size / downsampling) planes. Planes outside it become 0.
    """
    planes = max(1, int(size / downsampling))
    centres = (size - 1) / 2 + (np.arange(planes) - (planes - 1) / 2) * downsampling
    positions = (np.arange(size) - centres[0]) / downsampling
    weights = np.maximum(0, 1 - np.abs(positions.clip(0, planes - 1)[:, None] - np.arange(planes)))
    weights[(positions < -0.5) | (positions >= planes - 0.5)] = 0
    return np.floor(centres + 0.5).astype(int), weights


def matrix(size: int, downsampling: float) -> np.ndarray:
    """`[size, size]`: the whole artifact, as a linear map along its axis."""
    planes, interpolation = factors(size, downsampling)
    return interpolation @ np.eye(size)[planes]


def apply(volume: torch.Tensor, spacing: Spacing, axis: int, downsampling: float) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    return apply_along(matrix(volume.shape[axis], downsampling), volume, axis)
