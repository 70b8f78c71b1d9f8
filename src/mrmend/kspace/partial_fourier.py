"""Recover the side of k-space that partial Fourier left out, by POCS (Haacke et al. 1991)."""

import numpy as np
import torch
from scipy import ndimage

from mrmend.kspace import operator

_LOPSIDED = 0.05  # The share of a side by which one half must be shorter.
_NARROWEST = 4  # Lines on the short side, below which they tell no phase.
_ITERATIONS = 12  # Each halves what is still missing.
# Set by hand: the σ in pixels that averages power; the noise's, over its lowest quartile.
_NEIGHBOURS, _NOISE = 1.5, 1.5


def is_partial(mask: np.ndarray) -> bool:
    """Whether the sampled box of `[ky, kx]` stops short on one side."""
    return any(_short_side(mask.any(axis)) for axis in (1, 0))


def completed(kspace: np.ndarray) -> np.ndarray:
    """For `[coils, ky, kx]`. Each coil's image is taken to have the phase of k-space's centre."""
    windows, measured = [], []
    for sampled in ((kspace != 0).any((0, axis)) for axis in (2, 1)):
        reach, places = _short_side(sampled), np.arange(len(sampled)) - len(sampled) // 2
        windows.append(np.cos(np.pi / 2 * (places / (reach + 1)).clip(-1, 1)) if reach else sampled)
        measured.append(sampled)
    data, known = torch.from_numpy(kspace), torch.from_numpy(np.outer(*measured))
    phase = operator.ifft(data * torch.from_numpy(np.outer(*windows)).float()).sgn()
    estimate = data
    for _ in range(_ITERATIONS):
        image = (operator.ifft(estimate) * phase.conj()).real * phase
        estimate = torch.where(known, data, operator.fft(image))
    detail = operator.ifft(estimate - data)
    return torch.where(known, data, operator.fft(detail * _above_noise(detail))).numpy()


def _above_noise(detail: torch.Tensor) -> torch.Tensor:
    """Wiener's gain. POCS mirrors the noise too, which costs a real scan more than it gains."""
    power = ndimage.gaussian_filter(detail.abs().square().numpy(), _NEIGHBOURS, axes=(1, 2))
    noise = _NOISE * np.quantile(power, 0.25, axis=(1, 2)).sum()
    return torch.from_numpy(1 - noise / (np.maximum(power.sum(0), noise) + 1e-30)).float()


def _short_side(sampled: np.ndarray) -> int:
    """The lines beside the centre on the shorter side; or 0 if neither is short."""
    lines, centre = np.flatnonzero(sampled), len(sampled) // 2
    short, long = sorted((int(centre - lines[0]), int(lines[-1] - centre)))
    return short * (short >= _NARROWEST and long - short > max(2, _LOPSIDED * len(sampled)))
