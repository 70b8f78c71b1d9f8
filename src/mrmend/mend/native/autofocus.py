"""Find how far each plane of k-space is out of place, by making the brain as sharp as it can be.

This is autofocus (Atkinson et al. 1997), on a magnitude image. There, a small move of the head
changes its plane by a mix of eight known images: three shifts, and the shears that make up three
turns. Each keeps the plane's power, so sharpness cannot be gained by smoothing. The fit has about a
thousand numbers for a million voxels, too few to draw a structure with.

The constants were set on simulated motion in the training heads.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from mrmend.core.shears import along
from mrmend.mend.networks.steadier import PLANES

_EVERY = 2  # The fit takes every n-th line each way.
_FEWEST_LINES = 500  # With fewer, it fits the anatomy.
_FLAT = 0.015  # A smaller step between voxels is no edge, as a share of bright brain tissue.
_ROUNDS = 12
_CENTRE = 2  # The planes that say where the head is.
# A still head's planes seem out of place by this share of their amplitude: at the centre, and last.
_CHANCE = (0.035, 0.08)


def displacement(scan: Tensor, brain: Tensor) -> Tensor:
    """The error in `[u, v, line]`, at 1 mm, that comes of planes that are out of place."""
    inner = (slice(0, -1, _EVERY),) * 2
    chosen = brain[inner].any(-1)
    if chosen.sum() < _FEWEST_LINES:
        return torch.zeros_like(scan)

    def sampled(spectrum: Tensor) -> Tensor:
        """`[3, lines, planes]`: some lines, and their steps to the next along u and v."""
        shifted = (spectrum[:-1, :-1], spectrum[1:, :-1], spectrum[:-1, 1:])
        own, *others = (each[::_EVERY, ::_EVERY][chosen] for each in shifted)
        return torch.stack([own, *(other - own for other in others)])

    scan_spectrum = torch.fft.rfft(scan, PLANES)
    terms = torch.stack([sampled(term) for term in _terms(scan, scan_spectrum)])
    weights = _fitted(sampled(scan_spectrum), terms, brain[inner][chosen])
    error = torch.zeros_like(scan_spectrum)
    for term, weight in zip(_terms(scan, scan_spectrum), weights, strict=True):
        error.addcmul_(term, weight)
    return torch.fft.irfft(error, PLANES)[..., : scan.shape[2]]


def _terms(scan: Tensor, spectrum: Tensor) -> Iterator[Tensor]:
    """What each small move adds to the spectra of the lines. One along them turns the phase."""
    u, v, line = (along(torch.linspace(-1, 1, n) * n / 128, a) for a, n in enumerate(scan.shape))
    yield from (spectrum * (1j * place) for place in (torch.ones(1), u, v))
    yield from (slopes := torch.gradient(spectrum, dim=(0, 1)))
    yield u * slopes[1] - v * slopes[0]
    yield from torch.gradient(torch.fft.rfft(scan * line, PLANES), dim=(0, 1))


def _fitted(scan: Tensor, terms: Tensor, brain: Tensor) -> Tensor:
    """`[terms, planes]`: the weights that leave the least log of the gradient, but for chance."""
    planes = torch.arange(scan.shape[-1])
    power = torch.view_as_real(terms).square().sum(-1).mean(2)
    power[:, 0] *= (2 * torch.sin(math.pi * planes / PLANES)) ** 2
    units = (planes >= _CENTRE) / (power.sum(1).sqrt() + 1e-6)  # That change the gradient alike.
    by_plane = torch.view_as_real(terms).permute(3, 0, 1, 2, 4).flatten(2).contiguous()

    def error(weights: Tensor) -> Tensor:
        mixed = (weights.T[:, None] @ by_plane).view(len(planes), 3, -1, 2)
        return torch.view_as_complex(mixed).permute(1, 2, 0)

    def roughness(free: np.ndarray) -> tuple[float, np.ndarray]:
        tracked = torch.from_numpy(free).float().requires_grad_()
        lines = torch.fft.irfft(scan - error(tracked.view_as(units) * units), PLANES)
        lines = lines[..., : brain.shape[-1]]
        steps = lines[0].diff().square() + lines[1:, :, 1:].square().sum(0)
        loss = 100 * ((steps + _FLAT**2).log() * brain[:, 1:]).sum() / brain.sum()
        return float(loss.detach()), torch.autograd.grad(loss, tracked)[0].double().numpy()

    with torch.enable_grad():
        fit = minimize(
            roughness,
            np.zeros(units.numel()),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _ROUNDS},
        )
    weights = units.new_tensor(fit.x).view_as(units) * units
    found = error(weights)[0].abs().square().sum(0) / (scan[0].abs().square().sum(0) + 1e-12)
    found = functional.avg_pool1d(found[None], 3, 1, 1)[0]
    chance = torch.linspace(*_CHANCE, len(planes)).square()
    return weights * (1 - chance / (found + 1e-12)).clamp(min=0)
