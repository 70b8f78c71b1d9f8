"""Fit a generator, from random weights, to the samples of its own scan.

The constants were tuned by hand on two heads, other than those of docs/kspace.md.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from mrmend.core.errors import MrmendError
from mrmend.kspace import sparsity
from mrmend.kspace.generator import Generator
from mrmend.kspace.problem import Options, Problem

_LEARNING_RATE = 0.01  # Adam's, at its peak.
# Steps; a step's weight in the mean; the output's scale.
_PATIENCE, _AVERAGING, _CORRECTION = 40, 0.1, 0.05
_GUIDED_SHARE = 0.2  # Of the plain recipe's steps.


def fit(kind: str, problem: Problem, options: Options, progress: Callable[[float], None]) -> Tensor:
    """Complex images `[slices, ky, kx]`."""
    if options.recipe == "guided":
        images = _guided(kind, problem, options, progress)
    else:
        sibling = options.recipe == "sibling"

        def loss(images: Tensor) -> Tensor:
            return problem.residual(images).abs().mean((1, 2, 3))

        for step, latest in enumerate(steps(kind, problem, options, options.steps, loss, sibling)):
            images = latest
            progress((step + 1) / options.steps)
        images = problem.sense.made_consistent(images, problem.data) if sibling else images
    if not images.isfinite().all():
        raise MrmendError("The fit diverged. Try another --seed, or --method cs.")
    return images


def steps(
    kind: str,
    problem: Problem,
    options: Options,
    count: int,
    loss: Callable[[Tensor], Tensor],
    latents: bool,
) -> Iterator[Tensor]:
    """The generator's images at each of `count` steps. `loss` gives one value a slice."""
    slices, _, rows, columns = problem.data.shape
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(options.seed)
        generator = Generator(kind, slices, (rows, columns), options.width, problem.real)
    generator.to(problem.data.device)
    fitted = list(generator.parameters()) if latents else generator.weights()
    optimiser = torch.optim.Adam(fitted, betas=(0.9, 0.99), fused=True)
    for step in range(count):
        done = (step + 0.5) / count
        ramp = min(1, 20 * done) * math.sin(math.pi / 2 * min(1, 4 * (1 - done))) ** 2
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * ramp
        optimiser.zero_grad()
        with torch.enable_grad():
            images = generator()
            loss(images).sum().backward(inputs=fitted)
        optimiser.step()
        yield images.detach()


def _guided(
    kind: str, problem: Problem, options: Options, progress: Callable[[float], None]
) -> Tensor:
    """The generator models only what the sparse image gets wrong.

    Its iterates are averaged, and the average that best predicts the held-out samples is kept,
    which may be none at all.
    """
    kept, held = problem.split(options.seed)
    guide, final = sparsity.solve(problem, options.seed)
    count = max(1, round(options.steps * _GUIDED_SHARE))

    def loss(images: Tensor) -> Tensor:
        return kept.residual(guide + _CORRECTION * images).abs().mean((1, 2, 3)) / _CORRECTION

    mean = best = torch.zeros_like(guide)
    least = held.error(guide)
    waited = torch.zeros_like(least)
    for step, images in enumerate(steps(kind, kept, options, count, loss, latents=True)):
        mean = mean.lerp(_CORRECTION * images, _AVERAGING)
        errors = held.error(guide + mean)
        better = (errors < least) & (waited < _PATIENCE)
        best, least = mean.where(better[:, None, None], best), errors.where(better, least)
        waited = (waited + 1) * ~better
        progress((step + 1) / count)
        if waited.min() >= _PATIENCE:
            break
    return final + best - problem.sense.adjoint(problem.sense.forward(best))
