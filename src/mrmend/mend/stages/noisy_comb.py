"""A comb of weakened planes, with noise on top of it.

That noise hides the comb's depth, and dividing by the comb would amplify it. So the depth is fitted
where the air should be empty, and the comb is undone by `deconvolution`.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.core.filters import box, lines_along, pool
from mrmend.core.geometry import apply_along, filter_matrix
from mrmend.mend.stages.base import Case
from mrmend.mend.stages.deconvolution import deconvolve
from mrmend.quality import noise
from mrmend.quality.ghosts import Comb, comb_factors, split_by_teeth

_FAINTEST = 0.002  # A σ.
_AIR = 0.2  # The share of lines, at least, that pass by the head.
_POOL, _ROUNDS, _DEEPEST = 3, 5, 0.96  # The depth's fit: lines averaged each way; a count; a share.


def later_noise(volume: Tensor, comb: Comb, case: Case) -> float:
    """σ, if Gaussian noise fills the comb's planes as much as the others; or else 0."""
    sigma, rician = noise.measure(volume, case.spacing)
    if rician or sigma < _FAINTEST:
        return 0.0
    lines = lines_along(volume, comb.axis)
    energy = lines.square().mean(1)
    power = torch.fft.fft(lines[energy <= energy.quantile(_AIR)]).abs().square().mean(0).numpy()
    factors = np.fft.ifftshift(comb_factors(len(power), comb.num_ghosts, comb.intensity))
    weakened = factors < 1
    halfway = np.median(power[~weakened]) * (1 + np.square(factors[weakened]).mean()) / 2
    return sigma if power[weakened].mean() > halfway else 0.0


def solve(volume: Tensor, comb: Comb, sigma: float, case: Case) -> tuple[Tensor, Comb]:
    """The volume without its ghosts, but with its noise; and the comb at its true depth."""
    comb = comb._replace(intensity=_depth(volume, comb, sigma))
    factors = comb_factors(volume.shape[comb.axis], comb.num_ghosts, comb.intensity)

    def filtered(response: np.ndarray, image: Tensor) -> Tensor:
        return apply_along(filter_matrix(response), image, comb.axis)

    return deconvolve(volume, factors, filtered, sigma, case), comb


def _depth(volume: Tensor, comb: Comb, sigma: float) -> float:
    """The one that leaves least in the air, once the share of the noise is taken out of that."""
    lines = pool(volume.movedim(comb.axis, 2), [_POOL, _POOL, 1])
    parts, shares, counts = split_by_teeth(lines, comb.num_ghosts)
    half, whole = counts / lines.shape[2]
    of_noise = (
        np.array([[1, half, whole], [half, half, 0], [whole, 0, whole]]) * (sigma / _POOL) ** 2
    )

    def mix(depth: float) -> np.ndarray:
        return np.array([1, *(1 / (1 - shares * depth) - 1)])

    def energy(depth: float, gram: np.ndarray) -> float:
        return float(mix(depth) @ gram @ mix(depth))

    depth = comb.intensity
    for _ in range(_ROUNDS):
        restored = parts.new_tensor(mix(depth)) @ parts
        level = box(restored.view(lines.shape).square(), 2).flatten() + 3 * energy(depth, of_noise)
        gram = (parts / level**2 @ parts.T).numpy() - of_noise * float(level.pow(-2).sum())
        depth = float(minimize_scalar(energy, bounds=(0, _DEEPEST), args=(gram,)).x)
    return depth
