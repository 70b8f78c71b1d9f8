"""Fit the samples with an image whose overlapping patches are sparse under the cosine transform.

The constants were tuned by hand on two heads, other than those of docs/kspace.md.
"""

import math

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from mrmend.kspace import operator
from mrmend.kspace.problem import Problem

PATCH, _STRIDE = 6, 2  # In pixels.
_HIGHEST, _LOWEST = 0.15, 0.0004  # Thresholds, for images that are about 1 where bright.
_FALLING_STEPS, _FINAL_STEPS = 150, 40  # Gradient steps, in the search and at its result.
_MOMENTUM = 0.8  # The share of a step that the next repeats.
_PHASE_CYCLES = 10.0  # The σ of the phase's low-pass filter, in cycles across the image.
_PHASE_EVERY = 10  # Steps between estimates of the phase.


class Shrinker:
    """Shrinks the small coefficients of each patch, and averages the patches.

    The image's smooth phase is taken out first. Little then lies in the imaginary part.
    """

    def __init__(self, real: bool, seed: int) -> None:
        self.real, self.random, self.calls = real, np.random.default_rng(seed), 0
        line = fft.dct(np.eye(PATCH), axis=0, norm="ortho")
        self.basis = torch.from_numpy(np.kron(line, line)).float().view(-1, 1, PATCH, PATCH)
        self.phase = torch.ones(())

    def __call__(self, images: Tensor, thresholds: Tensor) -> Tensor:
        if not self.real and self.calls % _PHASE_EVERY == 0:
            self.phase = smooth_phase(images)
        self.calls += 1
        flat = torch.view_as_real(images * self.phase.conj()).movedim(3, 1)
        parts = flat[:, :1] if self.real else flat
        rows, columns = images.shape[1:]
        top, left = (PATCH + self.random.integers(_STRIDE, size=2)).tolist()
        padding = (left, PATCH + 1, top, PATCH + 1)
        padded = functional.pad(parts.flatten(0, 1)[:, None], padding, mode="circular")
        basis = self.basis.to(padded)
        coefficients = functional.conv2d(padded, basis, stride=_STRIDE)
        limits = thresholds.repeat_interleave(parts.shape[1]).view(-1, 1, 1, 1).square()
        power = coefficients.square()
        gains = power.div_(power + limits).square_()
        gains[:, 0] = 1
        weights = gains.sum(1, keepdim=True).reciprocal_()  # Sparser patches are surer.
        total = _overlaid(coefficients.mul_(gains).mul_(weights), basis)
        total /= _overlaid(weights, torch.ones_like(basis[:1]))
        parts = total[:, 0, top : top + rows, left : left + columns].view(parts.shape)
        imaginary = torch.zeros_like(parts[:, 0]) if self.real else parts[:, 1]
        return torch.complex(parts[:, 0], imaginary) * self.phase


def _overlaid(coefficients: Tensor, basis: Tensor) -> Tensor:
    """The sum of all patches in their places, which `conv_transpose2d` is slower to give."""
    phases = functional.pixel_unshuffle(basis, _STRIDE).transpose(0, 1).flip(2, 3)
    cells = functional.conv2d(coefficients, phases, padding=PATCH // _STRIDE - 1)
    return functional.pixel_shuffle(cells, _STRIDE)


def smooth_phase(images: Tensor) -> Tensor:
    """`[slices, y, x]`: the phase of the blurred images, as complex numbers of size 1."""
    y, x = (torch.arange(n, device=images.device) - n // 2 for n in images.shape[1:])
    window = torch.exp(-(y[:, None] ** 2 + x**2) / (2 * _PHASE_CYCLES**2))
    return (operator.ifft(operator.fft(images) * window) + 1e-9).sgn()


def descend(
    problem: Problem, images: Tensor, thresholds: Tensor, seed: int, held: Problem | None = None
) -> tuple[Tensor, Tensor]:
    """Gradient steps with momentum, each followed by shrinkage at a row of `thresholds`.

    Returns a running mean of the iterates, and the thresholds that it was taken at: the last, or
    for each slice those at which it best predicted the `held` samples.
    """
    shrink, previous, mean = Shrinker(problem.real, seed), images, images
    best, chosen = images, thresholds[0]
    least = torch.full_like(chosen, math.inf)
    for row in thresholds:
        ahead = images + _MOMENTUM * (images - previous)
        ahead = ahead - problem.sense.adjoint(problem.residual(ahead))
        previous, images = images, shrink(ahead, row)
        mean = torch.lerp(mean, images, 0.3)
        if held:
            errors = held.error(mean)
            better, least = errors < least, torch.minimum(errors, least)
            best, chosen = torch.where(better[:, None, None], mean, best), row.where(better, chosen)
    return (best, chosen) if held else (mean, thresholds[-1])


def solve(problem: Problem, seed: int, threshold: float | None = None) -> tuple[Tensor, Tensor]:
    """The images from the samples that `problem.split(seed)` keeps, and then from all.

    The threshold falls from coarse to fine, and the held-out samples say where to stop, unless
    a last `threshold` is given.
    """
    kept, held = problem.split(seed)
    falling = torch.logspace(math.log10(_HIGHEST), math.log10(threshold or _LOWEST), _FALLING_STEPS)
    falling = falling[:, None].expand(-1, len(problem.data)).to(problem.data.device)
    start = kept.sense.adjoint(kept.data)
    first, chosen = descend(kept, start, falling, seed, None if threshold else held)
    return first, descend(problem, first, chosen.expand(_FINAL_STEPS, -1), seed + 1)[0]
