"""Fit a generator, from random weights, to the samples of its own scan.

The constants were tuned by hand on two heads; see docs/kspace.md.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from mrmend.core.errors import MrmendError
from mrmend.kspace import averaging, sparsity
from mrmend.kspace.generator import seeded
from mrmend.kspace.phase import from_parts
from mrmend.kspace.problem import Best, Options, Problem

_LEARNING_RATE = 0.01  # Adam's, at its peak.
# Steps; a step's weight in the mean; the output's scale.
_PATIENCE, _AVERAGING, _CORRECTION = 40, 0.1, 0.05
_GUIDED_SHARE = 0.2  # Of the plain recipe's steps.


def fit(kind: str, problem: Problem, options: Options, progress: Callable[[float], None]) -> Tensor:
    """Complex images `[slices, ky, kx]`."""
    count = options.sizes[0]
    if options.recipe == "averaged":
        images = averaging.fit(kind, problem, options, progress)
    elif options.recipe == "guided":
        images = _guided(kind, problem, options, progress)
    else:
        sibling = options.recipe == "sibling"

        def loss(images: Tensor) -> Tensor:
            return problem.residual(images).abs().mean((1, 2, 3))

        for step, latest in enumerate(steps(kind, problem, options, count, loss, sibling)):
            images = latest
            progress((step + 1) / count)
        images = problem.sense.made_consistent(images, problem.data) if sibling else images
    if not images.isfinite().all():
        raise MrmendError("The fit diverged. Try another --seed, or --method sparse.")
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
    generator = seeded(kind, problem, options)
    fitted = (
        [p for p in generator.parameters() if p.requires_grad] if latents else generator.weights()
    )
    optimiser = torch.optim.Adam(fitted, betas=(0.9, 0.99), fused=True)
    for step in range(count):
        done = (step + 0.5) / count
        ramp = min(1, 20 * done) * math.sin(math.pi / 2 * min(1, 4 * (1 - done))) ** 2
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * ramp
        optimiser.zero_grad()
        with torch.enable_grad():
            images = from_parts(generator(), problem.data.new_ones(()))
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
    found = sparsity.search(kept, held)
    guide, final = found.images, sparsity.finish(problem, found)
    count = max(1, round(options.sizes[0] * _GUIDED_SHARE))

    def loss(images: Tensor) -> Tensor:
        return kept.residual(guide + _CORRECTION * images).abs().mean((1, 2, 3)) / _CORRECTION

    mean, best = torch.zeros_like(guide), Best(held, _PATIENCE)
    best.consider(guide, source=mean)
    for step, images in enumerate(steps(kind, kept, options, count, loss, latents=True)):
        mean = mean.lerp(_CORRECTION * images, _AVERAGING)
        progress((step + 1) / count)
        if not best.consider(guide + mean, source=mean):
            break
    return final + best.images - problem.sense.normal(best.images)
