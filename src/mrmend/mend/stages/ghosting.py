"""Ghosts: find the comb of weakened planes in k-space, and restore their strength.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.ghosting import response
from mrmend.core.filters import box
from mrmend.core.geometry import apply_along, filter_matrix
from mrmend.mend.stages.base import Case, Repair

_MOST_GHOSTS, _FEWEST_TEETH = 16, 3  # A comb's longest period, in planes, and fewest teeth.
_SIGNIFICANCE, _SHALLOWEST = 7.0, 0.04  # The least t-value, and the least share lost at a tooth.
_DEEPEST = 0.998  # A share. A plane that has lost all cannot be divided back.
_LEFT_REAL, _LEFT_MAGNITUDE = 0.1, 0.7  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the comb's `axis`, its period `num_ghosts`, and its depth `intensity`."""
    samples = [_whitened(volume, axis) for axis in range(3)]
    score, ghosts, axis = max((*_comb(sample), axis) for axis, sample in enumerate(samples))
    if score < _SIGNIFICANCE:
        return None
    size = volume.shape[axis]
    intensity = _intensity(samples[axis], ghosts)
    if intensity < _SHALLOWEST:
        return None
    restored = apply_along(filter_matrix(1 / _factors(size, ghosts, intensity)), volume, axis)
    # Ghosts that were taken into a magnitude are no longer linear in the head.
    left = _LEFT_REAL if float(volume.min()) < -1e-3 else _LEFT_MAGNITUDE
    return Repair(restored, left, {"axis": axis, "num_ghosts": ghosts, "intensity": intensity})


def _factors(size: int, ghosts: int, intensity: float) -> np.ndarray:
    """The response of a real image: the mean of each plane's factor and its mirror's."""
    factors = response(size, ghosts, intensity)
    return (factors + factors[(2 * (size // 2) - np.arange(size)) % size]) / 2


def _whitened(volume: Tensor, axis: int) -> Tensor:
    """A sample of lines along `axis`, differenced along all three, which flattens the spectrum."""
    moved = volume.movedim(axis, 2)
    step = max(2, round((moved.shape[0] * moved.shape[1] / 4096) ** 0.5))
    rows = moved[1::step] - moved[:-1:step]
    lines = rows[:, 1::step] - rows[:, :-1:step]
    return lines - lines.roll(1, 2)


def _comb(lines: Tensor) -> tuple[float, int]:
    """The best comb's t-value, and its period. Each plane is compared with its neighbours."""
    size = lines.shape[2]
    power = torch.fft.rfft(lines)[..., 1:].abs().square_().flatten(0, 1)
    power /= power.mean(1, keepdim=True) + 0.1 * power.mean() + 1e-20
    gain = 4 * np.sin(np.pi * np.arange(1, size // 2 + 1) / size) ** 2
    profile = np.log(power.mean(0).numpy() / gain + 1e-12)
    bends = np.diff(profile, 2)[1:]
    best = (0.0, 0)
    for ghosts in range(2, min(_MOST_GHOSTS, size // (2 * _FEWEST_TEETH)) + 1):
        teeth = (1 - np.fft.ifftshift(_factors(size, ghosts, 1.0)))[1 : size // 2 + 1]
        pattern = np.diff(teeth, 2)[1:]
        if not pattern.any():
            continue
        depth = -float(pattern @ bends / (pattern @ pattern))
        scatter = float(np.abs(bends + depth * pattern).mean()) + 0.005
        best = max(best, (depth * float(np.linalg.norm(pattern)) / scatter / 1.7, ghosts))
    return best


def _intensity(lines: Tensor, ghosts: int) -> float:
    """The likeliest depth, if restored voxels are Gaussian with the variance of their region."""
    size = lines.shape[2]
    teeth = 1 - _factors(size, ghosts, 1.0)
    shares = np.array([0.5, 1.0])
    counts = np.array([np.count_nonzero(teeth == share) for share in shares])
    combs = [apply_along(filter_matrix(1.0 * (teeth == share)), lines, 2) for share in shares]
    parts, restored = torch.stack([lines, *combs]).flatten(1).double(), lines
    floor, intensity = 1e-9 * float(lines.square().mean()), 0.0
    for _ in range(8):
        variance = box(restored.square(), 2).flatten() + floor
        gram = ((parts / variance) @ parts.T).numpy() / lines[..., 0].numel()

        def cost(depth: float, gram: np.ndarray = gram) -> float:
            gains = 1 / (1 - shares * depth)
            mix = np.array([1, *(gains - 1)])
            return float(mix @ gram @ mix / 2 - counts @ np.log(gains))

        intensity = float(minimize_scalar(cost, bounds=(0, _DEEPEST), options={"xatol": 1e-6}).x)
        mix = np.array([1, *(1 / (1 - shares * intensity) - 1)])
        restored = (parts.new_tensor(mix) @ parts).view(lines.shape).float()
    return intensity
