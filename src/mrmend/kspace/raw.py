"""A scan's k-space as a stack of 2D problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from mrmend.core.errors import MrmendError
from mrmend.core.geometry import Spacing

MAX_SAMPLES = 2**30
MAX_SIDE = 2048


@dataclass(frozen=True)
class Raw:
    """`kspace` is `[slices, coils, ky, kx]`. `spacing` is that of the image `[ky, kx, slices]`.

    `shown` is the middle of the image that the scanner would keep, if the header says.
    """

    kspace: np.ndarray
    spacing: Spacing = (1.0, 1.0, 1.0)
    shown: tuple[int, ...] | None = None


def check_size(shape: Sequence[int]) -> None:
    """Refuse k-space that is past the limits, before it is read."""
    if math.prod(shape) > MAX_SAMPLES or max(shape) > MAX_SIDE:
        raise MrmendError(
            f"its shape {tuple(shape)} is too large: the limits are {MAX_SAMPLES:,} samples, and "
            f"{MAX_SIDE} along one axis"
        )


def from_volume(
    kspace: np.ndarray, spacing: Spacing = (1.0, 1.0, 1.0), shown: Sequence[int] | None = None
) -> Raw:
    """From `[coils, readout, ky, kz]`. Each place along the fully sampled readout is one slice."""
    sampled = (kspace != 0).any(axis=0)
    lines = sampled.any(axis=0)
    if sampled[:, lines].mean() < 0.5:
        raise MrmendError("it is 3D, and its first axis is not a fully sampled readout")
    hybrid = fft.fftshift(fft.ifft(fft.ifftshift(kspace, 1), axis=1, norm="ortho"), 1)
    kept = None if shown is None else (shown[1], shown[2], shown[0])
    return Raw(hybrid.swapaxes(0, 1), (spacing[1], spacing[2], spacing[0]), kept)
