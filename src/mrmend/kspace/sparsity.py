"""Fit the samples with an image whose overlapping patches are sparse under the cosine transform.

The constants were tuned by hand on the heads that docs/kspace.md describes.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from mrmend.kspace.phase import from_parts, smooth_phase, to_parts
from mrmend.kspace.problem import Best, Problem

PATCH, _STRIDE = 6, 2  # In pixels.
_HIGHEST, _LOWEST = 0.15, 0.0004  # Thresholds, for images that are about 1 where bright.
_STEPS_A_DECADE, _FINAL_STEPS = 32, 20  # Gradient steps, in the search and at its result.
_LOOK_EVERY, _PATIENCE = 3, 3  # Steps between looks at the held-out samples; looks with no gain.
_LAG = 1.15  # The running mean lags the threshold, so its own is this much higher.
_MOMENTUM = 0.8  # The share of a step that the next repeats.
_PHASE_EVERY = 10  # Steps between estimates of the phase.


_LINE = fft.dct(np.eye(PATCH), axis=0, norm="ortho")
_BASIS = torch.from_numpy(np.kron(_LINE, _LINE)).float().view(-1, 1, PATCH, PATCH)


def shrunk(parts: Tensor, thresholds: Tensor, turn: int) -> Tensor:
    """Shrink the small coefficients of each patch of `[slices, parts, y, x]`, and average those.

    Each `turn` shifts the patches.
    """
    rows, columns = parts.shape[2:]
    top, left = PATCH + turn % _STRIDE, PATCH + (turn + turn // _STRIDE) % _STRIDE
    padding = (left, PATCH + 1, top, PATCH + 1)
    padded = functional.pad(parts.flatten(0, 1)[:, None], padding, mode="circular")
    basis = _BASIS.to(padded)
    coefficients = functional.conv2d(padded, basis, stride=_STRIDE)
    limits = thresholds.repeat_interleave(parts.shape[1]).view(-1, 1, 1, 1).square()
    power = coefficients.square()
    gains = power.div_(power + limits).square_()
    gains[:, 0] = 1
    weights = gains.sum(1, keepdim=True).reciprocal_()  # Sparser patches are surer.
    total = _overlaid(coefficients.mul_(gains).mul_(weights), basis)
    total /= _overlaid(weights, torch.ones_like(basis[:1]))
    return total[:, 0, top : top + rows, left : left + columns].view(parts.shape)


def _overlaid(coefficients: Tensor, basis: Tensor) -> Tensor:
    """The sum of all patches in their places, which `conv_transpose2d` is slower to give."""
    phases = functional.pixel_unshuffle(basis, _STRIDE).transpose(0, 1).flip(2, 3)
    cells = functional.conv2d(coefficients, phases, padding=PATCH // _STRIDE - 1)
    return functional.pixel_shuffle(cells, _STRIDE)


def descend(problem: Problem, images: Tensor, thresholds: Tensor) -> Iterator[Tensor]:
    """Gradient steps with momentum, each followed by shrinkage at a row of `thresholds`.

    It gives a running mean of the iterates.
    """
    measured = problem.sense.adjoint(problem.data)
    previous, mean, phase = images, images, thresholds.new_ones(())
    for turn, row in enumerate(thresholds):
        ahead = images + _MOMENTUM * (images - previous)
        ahead = ahead + measured - problem.sense.normal(ahead)
        if not problem.real and turn % _PHASE_EVERY == 0:
            phase = smooth_phase(ahead)
        parts = to_parts(ahead, phase)[:, : 2 - problem.real]
        previous, images = images, from_parts(shrunk(parts, row, turn), phase)
        yield (mean := torch.lerp(mean, images, 0.3))


def search(kept: Problem, held: Problem) -> Best:
    """Lower the threshold until `held` is predicted worse. That is the result's `setting`."""
    best, falling = Best(held, _PATIENCE), _falling(kept, _LOWEST)
    for turn, images in enumerate(descend(kept, kept.sense.adjoint(kept.data), falling)):
        if turn % _LOOK_EVERY == 0 and not best.consider(images, falling[turn]):
            break
    return best


def solve(problem: Problem, seed: int, threshold: float | None = None) -> Tensor:
    """Complex images `[slices, y, x]`, at the given last `threshold` or at the one of `search`."""
    if threshold is None:
        return finish(problem, search(*problem.split(seed)))
    falling = _falling(problem, threshold)
    thresholds = torch.cat([falling, falling[-1].expand(_FINAL_STEPS, -1)])
    return deque(descend(problem, problem.sense.adjoint(problem.data), thresholds), 1)[0]


def finish(problem: Problem, found: Best) -> Tensor:
    """Go on from what `search` has `found`, with all samples."""
    thresholds = _LAG * found.setting.expand(_FINAL_STEPS, -1)
    return deque(descend(problem, found.images, thresholds), 1)[0]


def _falling(problem: Problem, last: float) -> Tensor:
    """`[steps, slices]`: thresholds, from coarse to fine."""
    count = max(2, round(_STEPS_A_DECADE * math.log10(_HIGHEST / last)))
    falling = torch.logspace(math.log10(_HIGHEST), math.log10(last), count)
    return falling[:, None].expand(-1, len(problem.data)).to(problem.data.device)
