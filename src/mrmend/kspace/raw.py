"""A scan's k-space as a stack of 2D problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft

from mrmend.core.errors import MrmendError
from mrmend.kspace.grid import Grid, centred

MAX_SAMPLES = 2**30
MAX_SIDE = 2048


@dataclass(frozen=True)
class Raw:
    """`kspace` is `[slices, coils, ky, kx]`, and `grid` is that of the image `[ky, kx, slices]`.

    `calibration` is the centre of a scan that only serves for coil maps, and `maps` are the user's
    own: both have slices and coils first. `noise` is the coils' covariance. Where a file holds
    several images, `labels` tell which this is, as in `{"echo": 2}`.
    """

    kspace: np.ndarray
    grid: Grid = field(default_factory=Grid)
    calibration: np.ndarray | None = None
    maps: np.ndarray | None = None
    noise: np.ndarray | None = None
    labels: dict[str, int] = field(default_factory=dict)

    def slices(self, indices: Sequence[int]) -> Raw:
        """Only these slices, in memory."""
        calibration, maps = (
            None if a is None else a[indices] for a in (self.calibration, self.maps)
        )
        return replace(self, kspace=self.kspace[indices], calibration=calibration, maps=maps)


def check_size(shape: Sequence[int]) -> None:
    """Refuse k-space that is past the limits, before it is read."""
    if math.prod(shape) > MAX_SAMPLES or max(shape) > MAX_SIDE:
        raise MrmendError(
            f"its shape {tuple(shape)} is too large: the limits are {MAX_SAMPLES:,} samples, and "
            f"{MAX_SIDE} along one axis"
        )


def from_volume(kspace: np.ndarray, grid: Grid, calibration: np.ndarray | None = None) -> Raw:
    """From `[coils, readout, ky, kz]`. Each place along the readout that is shown is one slice."""
    sampled = np.any([coil != 0 for coil in kspace], axis=0)
    if sampled.any() and sampled[:, sampled.any(axis=0)].mean() < 0.5:
        raise MrmendError("it is 3D, and its first axis is not a fully sampled readout")
    count = grid.needed(0, kspace.shape[1])
    reference = None if calibration is None else _sliced(calibration, count)
    return Raw(_sliced(kspace, count), grid.transposed(1, 2, 0), reference)


def _sliced(kspace: np.ndarray, count: int) -> np.ndarray:
    slices = np.empty((count, len(kspace), *kspace.shape[2:]), np.complex64)
    for index, coil in enumerate(kspace):
        hybrid = fft.fftshift(fft.ifft(fft.ifftshift(coil, 0), axis=0, norm="ortho"), 0)
        slices[:, index] = centred(hybrid, (count, *coil.shape[1:]))
    return slices
