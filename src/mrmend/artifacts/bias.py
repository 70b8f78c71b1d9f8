"""A bias field: the exponential of a polynomial in coordinates that run from -1 to 1."""

from itertools import product

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing


def exponents(order: int) -> np.ndarray:
    """`[terms, 3]`: each coefficient's powers along the three axes."""
    return np.array([p for p in product(range(order + 1), repeat=3) if sum(p) <= order])


def draw(random: np.random.Generator, coefficients: list[float], order: int) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    low, high = coefficients
    values = random.uniform(low, high, len(exponents(order)))
    return {"coefficients": values.tolist(), "order": order}


def log_field(like: torch.Tensor, coefficients: list[float], order: int) -> torch.Tensor:
    """The polynomial on the whole grid of `like`, each of whose axes runs from -1 to 1."""
    return polynomial(like, [np.linspace(-1, 1, n) for n in like.shape], coefficients, order)


def polynomial(
    like: torch.Tensor, coordinates: list[np.ndarray], coefficients: list[float], order: int
) -> torch.Tensor:
    """Its values on a grid with these coordinates along each axis, as three small products."""
    core = np.zeros((order + 1,) * 3)
    core[tuple(exponents(order).T)] = coefficients
    x, y, z = (np.vander(line, order + 1, increasing=True) for line in coordinates)
    lines = np.einsum("abc,ia,jb->ijc", core, x, y, optimize=True)
    return like.new_tensor(lines).contiguous() @ like.new_tensor(z).T


def apply(
    volume: torch.Tensor, spacing: Spacing, coefficients: list[float], order: int
) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    return log_field(volume, coefficients, order).exp_().mul_(volume)
