"""A bright point in k-space, which adds a plane wave to the image (herringbone).

The point gains `intensity` times the largest magnitude in k-space, and the real part is kept.
"""

from collections.abc import Sequence

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing


def draw(random: np.random.Generator, num_spikes: list[int], intensity: list[float]) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    count = random.integers(num_spikes[0], num_spikes[1], endpoint=True)
    return {
        "spikes_positions": random.random((count, 3)).tolist(),
        "intensity": random.uniform(intensity[0], intensity[1]),
    }


def wave_factors(
    shape: tuple[int, ...], frequency: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """exp(2πi f·r) as the outer product of an `[x, y]` plane and a `[z]` line."""
    x, y, z = (
        np.exp(2j * np.pi * f * np.arange(n) / n) for f, n in zip(frequency, shape, strict=True)
    )
    return np.outer(x, y), z


def add_wave(volume: torch.Tensor, frequency: Sequence[float], amplitude: complex) -> torch.Tensor:
    """volume + Re(amplitude · exp(2πi f·r)), as one matrix product of rank 2."""
    plane, line = wave_factors(volume.shape, frequency)
    plane = amplitude * plane.ravel()
    left = volume.new_tensor(np.column_stack([plane.real, -plane.imag]))
    right = volume.new_tensor(np.stack([line.real, line.imag]))
    return torch.addmm(volume.reshape(len(left), -1), left, right).view(volume.shape)


def apply(
    volume: torch.Tensor, spacing: Spacing, spikes_positions: list[list[float]], intensity: float
) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    # With no negative voxel, the largest magnitude in k-space is the sum, and no FFT is needed.
    peak = float(volume.sum() if volume.min() >= 0 else torch.fft.rfftn(volume).abs().max())
    result = volume
    for count, position in enumerate(spikes_positions, start=1):
        frequency = [int(p * n) - n // 2 for p, n in zip(position, volume.shape, strict=True)]
        result = add_wave(result, frequency, peak * intensity / volume.numel())
        if count < len(spikes_positions):  # The next spike is scaled by this one, if it is larger.
            peak = max(peak, abs(_coefficient(volume, frequency) + peak * intensity))
    return result


def _coefficient(volume: torch.Tensor, frequency: Sequence[float]) -> complex:
    plane, line = wave_factors(volume.shape, frequency)
    sums = (volume @ volume.new_tensor(np.column_stack([line.real, line.imag]))).cpu().numpy()
    return complex(np.vdot(plane, sums[..., 0] - 1j * sums[..., 1]))
