"""How a scan is acquired, and what all of its faults share."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts import bias
from mrmend.core.files import Record
from mrmend.core.filters import pool, steps_of
from mrmend.core.geometry import Spacing

_PHASE_RADIANS, _PHASE_ORDER = 1.5, 2  # The largest coefficient, and the polynomial's degree.
_TISSUE = 0.12  # The share of bright tissue above which a block of 4 mm is not air.


@dataclass(frozen=True)
class Protocol:
    """A 3D Cartesian scan that fills one plane of k-space with each shot, as an MPRAGE does.

    The planes follow each other along `axis`. In an oblique slab, `direction` is where that axis
    truly points, in RAS. At an `acceleration` of 2, every other plane is skipped, but for the
    central `calibration` planes. `seed` fixes the coils and the image's phase.
    """

    axis: int = 1
    direction: tuple[float, ...] = (0.0, 1.0, 0.0)
    readout: int = 2
    acceleration: int = 2
    calibration: int = 24
    shot_seconds: float = 2.3
    seed: int = 0


def draw_protocol(random: np.random.Generator) -> Record:
    """Mostly a sagittal slab that is pitched along the brain; otherwise an axial one."""
    axis = int(random.random() < 0.75)
    slopes = np.tan(np.radians(random.normal(0, [2, 2, 10 if axis else 2]).clip(-25, 25)))
    direction = np.where(np.arange(3) == axis, 1, slopes * (random.random() < 0.5))
    protocol = Protocol(
        axis,
        readout=1 + axis,
        acceleration=1 + int(random.random() < 0.7),
        calibration=int(random.choice([0, 24, 32])),
        shot_seconds=random.uniform(1.9, 3.0),
        seed=int(random.integers(2**31)),
    )
    return asdict(protocol) | {"direction": (direction / np.linalg.norm(direction)).tolist()}


@dataclass
class Scene:
    """The faultless `head`, `[x, y, z]` in RAS order, with the mask of its `brain` if known."""

    head: Tensor
    spacing: Spacing
    protocol: Protocol
    brain: Tensor | None = None

    @cached_property
    def extent(self) -> np.ndarray:
        """`[3, 2]`: along each axis, the first voxel of tissue and the one after the last."""
        steps = np.minimum(steps_of(self.spacing, 4.0), self.head.shape)
        tissue = np.argwhere((pool(self.head, steps.tolist()) > _TISSUE).cpu().numpy())
        if not len(tissue):
            return np.column_stack([[0, 0, 0], self.head.shape])
        return np.column_stack([tissue.min(0), tissue.max(0) + 1]) * steps[:, None]


def log_uniform(random: np.random.Generator, bounds: list[float]) -> float:
    """Faint artifacts are as likely as strong ones."""
    return float(np.exp(random.uniform(*np.log(bounds))))


def phase_field(like: Tensor, seed: int) -> Tensor:
    """exp(iφ) for a random quadratic φ."""
    count = len(bias.exponents(_PHASE_ORDER))
    coefficients = np.random.default_rng(seed).uniform(-_PHASE_RADIANS, _PHASE_RADIANS, count)
    angle = bias.log_field(like, coefficients.tolist(), _PHASE_ORDER)
    return torch.complex(angle.cos(), angle.sin())
