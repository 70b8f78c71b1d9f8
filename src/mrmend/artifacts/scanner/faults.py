"""What else goes wrong in a scanner, on a complex image `[x, y, z]`."""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts import ghosting
from mrmend.artifacts.scanner import coils
from mrmend.artifacts.scanner.scene import Scene, log_uniform
from mrmend.artifacts.spike import wave_factors
from mrmend.core.files import Record
from mrmend.core.shears import along


def draw_spikes(random: np.random.Generator, count: list[int], amplitude: list[float]) -> Record:
    """For each: a place in k-space, as shares of its sides, an amplitude and a phase."""
    strongest = log_uniform(random, amplitude)
    return {
        "spikes": [
            {
                "position": random.random(3).tolist(),
                "amplitude": strongest * (random.uniform(0.3, 1) if index else 1),
                "angle": random.uniform(-np.pi, np.pi),
            }
            for index in range(random.integers(count[0], count[1], endpoint=True))
        ]
    }


def apply_spikes(image: Tensor, scene: Scene, spikes: list[Record]) -> Tensor:
    """Add each spike's plane wave."""
    for spike in spikes:
        places = zip(spike["position"], image.shape, strict=True)
        plane, line = wave_factors(image.shape, [int(p * n) - n // 2 for p, n in places])
        plane = plane * spike["amplitude"] * np.exp(1j * spike["angle"])
        image = torch.addcmul(image, image.new_tensor(plane)[..., None], image.new_tensor(line))
    return image


def draw_noise(random: np.random.Generator, std: list[float]) -> Record:
    """A σ within the range `std`. Half of all scans have even noise."""
    return {
        "std": log_uniform(random, std),
        "unevenness": max(0.0, random.uniform(-1, 1)) ** 0.5,
        "seed": int(random.integers(2**31)),
    }


def apply_noise(
    image: Tensor, scene: Scene, std: float, seed: int, unevenness: float = 0.0
) -> Tensor:
    """`std` in each of the real and imaginary parts, so that the magnitude is Rician."""
    noise = _white(image, std, seed)
    if unevenness:
        noise *= coils.noise_level(image, scene, unevenness)
    return noise.add_(image)


def draw_ghosting(
    random: np.random.Generator, num_ghosts: list[int], intensity: list[float]
) -> Record:
    """TorchIO's parameters, with a log-uniform intensity and a phase in radians."""
    return {
        "num_ghosts": int(random.integers(num_ghosts[0], num_ghosts[1], endpoint=True)),
        "intensity": log_uniform(random, intensity),
        "angle": random.uniform(-1, 1),
    }


def apply_ghosting(
    image: Tensor, scene: Scene, num_ghosts: int, intensity: float, angle: float
) -> Tensor:
    """Every n-th plane along the phase-encoding axis is both weakened and turned in phase."""
    axis = scene.protocol.axis
    loss = 1 - ghosting.response(image.shape[axis], num_ghosts, intensity)
    return _filtered(image, 1 - loss * np.exp(1j * angle), axis)


def draw_zipper(random: np.random.Generator, std: list[float]) -> Record:
    """Its place, as a share of the head's length along the readout, and its width in voxels."""
    return {
        "position": random.uniform(0.15, 0.9),
        "width": random.uniform(0.3, 1.0),
        "std": log_uniform(random, std),
        "seed": int(random.integers(2**31)),
    }


def apply_zipper(
    image: Tensor, scene: Scene, position: float, width: float, std: float, seed: int
) -> Tensor:
    """A radio signal of one frequency has another phase in every line: one plane of noise."""
    axis = scene.protocol.readout
    low, high = scene.extent[axis] + (image.shape[axis] - scene.head.shape[axis]) // 2
    offsets = np.arange(image.shape[axis]) - round(low + position * (high - low))
    profile = along(image.real.new_tensor(np.exp(-0.5 * (offsets / width) ** 2)), axis)
    return torch.addcmul(image, _white(image.narrow(axis, 0, 1), std, seed), profile)


def draw_wrap(random: np.random.Generator, millimetres: list[float]) -> Record:
    """How much of the head lies beyond each end of the field of view. Less than 0 is room."""
    beyond = [random.uniform(millimetres[0], millimetres[1]), random.uniform(-15, 15)]
    return {"beyond": beyond[::-1] if random.random() < 0.7 else beyond}


def apply_wrap(image: Tensor, scene: Scene, beyond: list[float]) -> Tensor:
    """What lies outside the field of view folds in at its other end, and the outside is empty."""
    axis, length = scene.protocol.axis, image.shape[scene.protocol.axis]
    ends = scene.extent[axis] + np.multiply(beyond, [1, -1]) / scene.spacing[axis]
    start, stop = ends.round().clip(0, length).astype(int).tolist()
    result, size = torch.zeros_like(image), max(1, stop - start)
    for offset in range(start % size - size, length, size):
        first, last = max(0, offset), min(length, offset + size)
        if last > first:
            target = result.narrow(axis, start + first - offset, last - first)
            target += image.narrow(axis, first, last - first)
    return result


def draw_partial_fourier(random: np.random.Generator, share: list[float]) -> Record:
    """The share of the planes that is measured."""
    return {"share": random.uniform(share[0], share[1])}


def apply_partial_fourier(image: Tensor, scene: Scene, share: float) -> Tensor:
    """The first planes are never measured, and are left at zero."""
    length = image.shape[scene.protocol.axis]
    return _filtered(image, np.arange(length) >= round((1 - share) * length), scene.protocol.axis)


def draw_interpolation(random: np.random.Generator, share: list[float]) -> Record:
    """For each axis, the share of its frequencies that is measured. One axis may have them all."""
    return {
        "shares": np.where(
            np.arange(3) == random.integers(4), 1, random.uniform(share[0], share[1])
        ).tolist()
    }


def apply_interpolation(image: Tensor, scene: Scene, shares: list[float]) -> Tensor:
    """A smaller matrix, filled up with zeros: edges ring (Gibbs), and noise becomes smooth."""
    for axis, (length, share) in enumerate(zip(image.shape, shares, strict=True)):
        if share < 1:
            kept = np.abs(np.arange(length) - length // 2) <= share * length / 2
            image = _filtered(image, kept, axis)
    return image


def _white(like: Tensor, std: float, seed: int) -> Tensor:
    generator = torch.Generator(like.device).manual_seed(seed)
    noise = torch.empty(*like.shape, 2, device=like.device).normal_(0, std, generator=generator)
    return torch.view_as_complex(noise)


def _filtered(image: Tensor, centred: np.ndarray, axis: int) -> Tensor:
    factors = along(image.new_tensor(np.fft.ifftshift(centred).astype(complex)), axis)
    return torch.fft.ifft(torch.fft.fft(image, dim=axis).mul_(factors), dim=axis).contiguous()
