"""What a real image has and TorchIO's lacks: a smooth phase, and the shading of receive coils.

The constants were set by hand.
"""

import numpy as np
import torch

from mrmend.artifacts import bias
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, apply_along, interpolation_matrix

_PHASE_RADIANS, _PHASE_ORDER = 1.5, 2  # The largest coefficient, and the polynomial's degree.
_KNOTS = 17  # Along each axis, at which a coil's field is computed.
# Ranges: a coil's distance from the centre, and its reach.
_COIL_MM, _REACH_MM = (130, 190), (70, 150)


def log_uniform(random: np.random.Generator, bounds: list[float]) -> float:
    """Faint artifacts are as likely as strong ones."""
    return float(np.exp(random.uniform(*np.log(bounds))))


def phase_field(like: torch.Tensor, seed: int) -> torch.Tensor:
    """exp(iφ) for a random quadratic φ."""
    count = len(bias.exponents(_PHASE_ORDER))
    coefficients = np.random.default_rng(seed).uniform(-_PHASE_RADIANS, _PHASE_RADIANS, count)
    angle = bias.log_field(like, coefficients.tolist(), _PHASE_ORDER)
    return torch.complex(angle.cos(), angle.sin())


def draw_coils(random: np.random.Generator, strength: list[float]) -> Record:
    """The places of one to six coils, in mm from the centre, and how far they see."""
    directions = random.normal(size=(random.integers(1, 7), 3))
    directions *= random.uniform(*_COIL_MM) / np.linalg.norm(directions, axis=1, keepdims=True)
    return {
        "coils": directions.tolist(),
        "reach": random.uniform(*_REACH_MM),
        "strength": log_uniform(random, strength),
    }


def apply_coils(
    volume: torch.Tensor, spacing: Spacing, coils: list[list[float]], reach: float, strength: float
) -> torch.Tensor:
    """Shade by the coils' root sum of squares, raised to `strength`, and 1 in the middle."""
    lines = [
        np.linspace(-0.5, 0.5, _KNOTS) * n * s for n, s in zip(volume.shape, spacing, strict=True)
    ]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    distances = np.square(points[..., None, :] - coils).sum(axis=-1) / reach**2
    field = strength / 2 * np.log(((1 + distances) ** -3.0).sum(axis=-1))
    smooth = volume.new_tensor(field - field[(_KNOTS // 2,) * 3])
    for axis, size in enumerate(volume.shape):
        places = np.linspace(0, _KNOTS - 1, size)
        smooth = apply_along(interpolation_matrix(places, _KNOTS), smooth, axis)
    return smooth.exp_().mul_(volume)
