"""Acquire a square of a slice as many scanners would. The chances and ranges were set by hand."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.artifacts.scanner.scene import log_uniform
from mrmend.kspace import masks

_FULL_SIDE = 224  # In pixels: the whole slice that a square stands for.


def draw_mask(side: int, coils: int, random: np.random.Generator) -> np.ndarray:
    """Random or regular samples or lines, perhaps with partial Fourier or zero padding."""
    kind, centre = random.random(), [max(3, round(side * random.uniform(0.07, 0.16)))] * 2
    y, x = np.indices((side, side)) - side // 2
    if kind < 0.8 or coils < 4:
        lines = random.random() < 0.22
        acceleration = log_uniform(random, [1.8, 5] if lines else [2.2, 9])
        sigma = log_uniform(random, [0.7, 1.1] if random.random() < 0.75 else [1.1, 2.5])
        mask = masks.gaussian(
            (side, side), acceleration, centre, sigma / math.sqrt(acceleration), lines, random
        )
    else:
        rows, columns = [(2, 1), (3, 1), (4, 1), (2, 2), (3, 2)][random.integers(5)]
        mask = ((y + random.integers(2) * (x // columns)) % rows == 0) & (x % columns == 0)
        mask[masks.central(mask.shape, [centre[0] + 2, centre[1] if columns > 1 else side])] = True
    if random.random() < 0.1:
        mask &= y * random.choice([-1, 1]) < side * random.uniform(0.2, 0.4)
    if random.random() < 0.1:
        radius = np.hypot(y, x) if random.random() < 0.5 else np.maximum(abs(y), abs(x))
        mask &= radius < side * random.uniform(0.3, 0.5)
    return np.ascontiguousarray(mask.T if random.random() < 0.5 else mask)


def draw_maps(like: Tensor, coils: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Loops around the square, `[coils, y, x]`; and those maps as a calibration mistakes them."""
    line = torch.linspace(-1, 1, len(like), device=like.device)
    angles = 2 * np.pi * (np.arange(coils) + random.normal(0, 0.2, coils)) / coils
    centres = random.uniform(1.1, 2) * np.exp(1j * (angles + random.uniform(0, 2 * np.pi)))
    offsets = line[:, None] + 1j * line - torch.from_numpy(centres).to(like.device)[:, None, None]
    falling = (offsets.abs().square() + 0.1) ** -random.uniform(0.4, 1.2)
    maps = torch.polar(falling, offsets.angle() * (random.random() < 0.8)).to(torch.cfloat)
    knots, size = int(random.integers(4, 16)), log_uniform(random, [0.002, 0.03]) * (coils > 1)
    errors = torch.complex(*_smooth(like, knots, 2 * coils).chunk(2))
    true, mistaken = (each / each.norm(dim=0) for each in (maps, maps * (1 + size * errors)))
    return true, mistaken


def draw_phase(image: Tensor, brain: Tensor, random: np.random.Generator) -> Tensor:
    """In radians: smooth, as of a spin echo; or with detail, fat and wraps, as of others."""
    share = len(image) / _FULL_SIDE

    def at(pixels: float) -> Tensor:
        return _smooth(image, 2 + round(len(image) / pixels), 1)[0]

    phase = random.uniform(0, 2 * np.pi) + at(_FULL_SIDE) * random.uniform(0, 3) * share**0.7
    if random.random() < 0.5:
        return phase
    phase += at(log_uniform(random, [6, 40])) * log_uniform(random, [0.03, 0.6])
    if random.random() < 0.4:
        phase += (image.clamp(max=1.2) - 0.6) * random.normal(0, 0.25)
    if random.random() < 0.3:
        fat = ((image - random.uniform(0.4, 0.9)) * 8).sigmoid() * (1 - brain)
        phase += fat * random.uniform(-np.pi, np.pi)
    if random.random() < 0.25:
        phase += (at(random.uniform(10, 30)) - 0.8).clamp_(min=0).square_() * random.normal(0, 6)
    return phase


def _smooth(like: Tensor, knots: int, count: int) -> Tensor:
    """`[count, y, x]`: random fields with a spread of about 1."""
    coarse = torch.randn(1, count, knots, knots, device=like.device)
    return functional.interpolate(coarse, like.shape, mode="bicubic", align_corners=True)[0]
