"""The standard deviation of the noise in a volume."""

import math

from torch import Tensor

from mrmend.core.filters import pool
from mrmend.core.geometry import Spacing

_ANATOMY = 0.015  # Set by hand: the σ that anatomy shows, for each mm of voxel size.
_RAYLEIGH_SD = math.sqrt(2 - math.pi / 2)


def measure(volume: Tensor, spacing: Spacing, lifted: bool = False) -> tuple[float, bool]:
    """σ, and whether the noise is that of a magnitude image.

    The finest diagonal Haar coefficients hold all of white noise's variance, and little anatomy.
    Their spread is taken in the darkest blocks of 8³ voxels that are not masked out. `lifted` says
    that those are air, however bright a spike has made them.
    """
    spread, level = block_statistics(volume)
    used = pool((volume[1::2, 1::2, 1::2] == 0).float(), [4] * 3).flatten() < 0.9
    if not used.any():
        return 0.0, True
    spread, level = spread[used], level[used]
    dark = level <= level.quantile(0.25)
    typical = float(spread[dark].median())
    if float((volume[::2, ::2, ::2] < -0.5 * typical).float().mean()) > 0.005:
        return typical, False
    # In the air, a magnitude varies less than its complex noise: its spread there is Rayleigh's.
    signal = min(1.0, max(0.0, (float(level[dark].median()) / (typical + 1e-9) - 1.95) / 1.2))
    sigma = typical / (_RAYLEIGH_SD + signal * (1 - _RAYLEIGH_SD))
    if signal == 1 and not lifted:  # With no air to go by, some of the spread is anatomy.
        sigma = math.sqrt(max(0.0, sigma**2 - (_ANATOMY * min(2.0, min(spacing))) ** 2))
    bright = float(spread[level >= 0.5 * level.quantile(0.9)].median())
    return min(sigma, 1.3 * bright), True


def block_statistics(volume: Tensor) -> tuple[Tensor, Tensor]:
    """For each block of 8³ voxels: the σ of white noise that would be as rough, and its mean."""
    detail = volume
    for axis in range(3):
        even, odd = detail.narrow(axis, 0, detail.shape[axis] // 2 * 2).unfold(axis, 2, 2).unbind(3)
        detail = even - odd
    spread = pool(detail.abs_(), [4] * 3).flatten() * math.sqrt(math.pi / 16)
    return spread, pool(volume, [8] * 3).flatten()


def in_calmest_tissue(volume: Tensor) -> float:
    """The most that σ can be, since noise spares no tissue. Air can be noisy for other reasons."""
    spread, level = block_statistics(volume)
    # Under pure noise, the calmest twentieth of blocks shows 0.85 σ.
    return 1.3 * float(spread[level >= 0.5 * level.quantile(0.97)].quantile(0.05))


def of_a_real_scan(volume: Tensor, spacing: Spacing) -> tuple[float, bool]:
    """As `measure`, for air that may be noisier than the head."""
    sigma, rician = measure(volume, spacing)
    return min(sigma, in_calmest_tissue(volume)), rician
