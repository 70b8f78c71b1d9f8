"""Spikes, noise and ghosts on a complex image."""

import numpy as np
import torch

from mrmend.artifacts import ghosting
from mrmend.artifacts.scanner.fields import log_uniform
from mrmend.artifacts.spike import wave_factors
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing


def draw_spike(random: np.random.Generator, amplitude: list[float]) -> Record:
    """A place in k-space, as shares of its sides, an amplitude and a phase."""
    return {
        "position": random.random(3).tolist(),
        "amplitude": log_uniform(random, amplitude),
        "angle": random.uniform(-np.pi, np.pi),
    }


def apply_spike(
    image: torch.Tensor, spacing: Spacing, position: list[float], amplitude: float, angle: float
) -> torch.Tensor:
    """Add the spike's plane wave to a complex image `[x, y, z]`."""
    frequency = [int(p * n) - n // 2 for p, n in zip(position, image.shape, strict=True)]
    plane, line = wave_factors(image.shape, frequency)
    plane = plane * amplitude * np.exp(1j * angle)
    return torch.addcmul(image, image.new_tensor(plane)[..., None], image.new_tensor(line))


def draw_noise(random: np.random.Generator, std: list[float]) -> Record:
    """A σ within the range `std`, and the seed of the noise."""
    return {"std": log_uniform(random, std), "seed": int(random.integers(2**31))}


def apply_noise(image: torch.Tensor, spacing: Spacing, std: float, seed: int) -> torch.Tensor:
    """`std` in each of the real and imaginary parts, so that the magnitude is Rician."""
    generator = torch.Generator(image.device).manual_seed(seed)
    noise = torch.empty(*image.shape, 2, device=image.device).normal_(0, std, generator=generator)
    return torch.view_as_complex(noise).add_(image)


def draw_ghosting(
    random: np.random.Generator, num_ghosts: list[int], axes: list[int], intensity: list[float]
) -> Record:
    """TorchIO's parameters, with a log-uniform intensity and a phase in radians."""
    drawn = ghosting.draw(random, num_ghosts, axes, intensity)
    return drawn | {"intensity": log_uniform(random, intensity), "angle": random.uniform(-1, 1)}


def apply_ghosting(
    image: torch.Tensor,
    spacing: Spacing,
    num_ghosts: int,
    axis: int,
    intensity: float,
    angle: float,
) -> torch.Tensor:
    """Every n-th plane is both weakened and turned in phase."""
    loss = 1 - ghosting.response(image.shape[axis], num_ghosts, intensity)
    factors = image.new_tensor(np.fft.ifftshift(1 - loss * np.exp(1j * angle)))
    lines = torch.fft.fft(image.movedim(axis, 2)) * factors
    return torch.fft.ifft(lines).movedim(2, axis).contiguous()
