"""Periodic motion: every n-th plane of k-space is weakened, which repeats the head n times.

The central plane is spared, and the real part is kept.
"""

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, apply_along, filter_matrix


def draw(
    random: np.random.Generator, num_ghosts: list[int], axes: list[int], intensity: list[float]
) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    return {
        "num_ghosts": int(random.integers(num_ghosts[0], num_ghosts[1], endpoint=True)),
        "axis": int(random.choice(axes)),
        "intensity": random.uniform(intensity[0], intensity[1]),
    }


def response(size: int, num_ghosts: int, intensity: float) -> np.ndarray:
    """The factor on each plane of centred k-space."""
    factors = np.ones(size)
    factors[::num_ghosts] = 1 - intensity
    factors[size // 2] = 1
    return factors


def apply(
    volume: torch.Tensor, spacing: Spacing, num_ghosts: int, axis: int, intensity: float
) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    factors = response(volume.shape[axis], num_ghosts, intensity)
    return apply_along(filter_matrix(factors), volume, axis)
