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
_SQUARE = 8  # The side, in such lines, of the squares of a chessboard that parts them into halves.
_FEWEST_LINES = 500
_FLAT = 0.015  # A smaller step between voxels is no edge, as a share of bright brain tissue.
_ROUNDS = 6  # Further rounds gain nothing, and begin to push edges out of the mask.
_CENTRE = 2  # The planes that say where the head is.
# What a plane's change must exceed: so many times the power in which the halves differ; and a
# share of the plane's amplitude, at the centre and at the edge of k-space.
_DOUBT, _LEAST = 2.0, (0.02, 0.05)


def displacement(scan: Tensor, brain: Tensor) -> Tensor:
    """The error in `[u, v, line]`, at 1 mm, that comes of planes that are out of place.

    Anatomy also pulls at the fit, but in another way in each part of the brain. So two halves of
    the lines are fitted apart, and only what they agree on is kept.
    """
    brain = brain[:-1:_EVERY, :-1:_EVERY]
    chosen = brain.any(-1)
    if chosen.sum() < _FEWEST_LINES:
        return torch.zeros_like(scan)

    def sampled(spectrum: Tensor) -> Tensor:
        """`[3, lines, planes]`: some lines, and their steps to the next along u and v."""
        shifted = (spectrum[:-1, :-1], spectrum[1:, :-1], spectrum[:-1, 1:])
        own, *others = (each[::_EVERY, ::_EVERY][chosen] for each in shifted)
        return torch.stack([own, *(other - own for other in others)])

    spectrum = torch.fft.rfft(scan, PLANES)
    lines, terms = sampled(spectrum), torch.stack([sampled(t) for t in _terms(scan, spectrum)])
    is_black = (chosen.nonzero() // _SQUARE).sum(1) % 2 == 0
    first, second = (
        _fitted(lines[:, half], terms[:, :, half], brain[chosen][half])
        for half in (is_black, ~is_black)
    )

    def share(weights: Tensor, planes: int) -> Tensor:
        """Of each plane's power, that these weights change; as a mean over some planes."""
        change = (terms[:, 0] * weights[:, None]).sum(0)
        shares = change.abs().square().sum(0) / (lines[0].abs().square().sum(0) + 1e-12)
        return functional.avg_pool1d(shares[None], planes, 1, planes // 2)[0]

    weights = (first + second) / 2
    least = torch.linspace(*_LEAST, weights.shape[1]).square()
    chance = torch.maximum(least, _DOUBT * share((first - second) / 2, 7))
    weights *= (1 - chance / (share(weights, 3) + 1e-12)).clamp(min=0)
    error = torch.zeros_like(spectrum)
    for term, weight in zip(_terms(scan, spectrum), weights, strict=True):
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
    """`[terms, planes]`: the weights that leave the least log of the gradient."""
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
    return units.new_tensor(fit.x).view_as(units) * units
