"""The `averaged` recipe: fit a generator and its noise maps, and average its iterates.

The maps are shaken and shrunk at every step, so that they keep only what the samples insist on.
The constants were tuned by hand on the validation heads of docs/kspace.md.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from mrmend.kspace.generator import Generator, seeded
from mrmend.kspace.newton import consistent
from mrmend.kspace.phase import from_parts, pair, smooth_phase
from mrmend.kspace.problem import Best, Options, Problem
from mrmend.training.muon import orthogonal

_RATE, _KERNEL_RATE, _MAP_RATE, _WARMING = 0.01, 0.015, 0.3, 10  # Learning rates; steps.
_STRENGTH, _SHAKE, _SHRINK = 0.3, 1.0, 0.065  # Of the noise maps, at first and at each step.
_ACROSS, _DOUBT = 0.05, 0.3  # Across the phase: the output's scale, and the doubt in the last step.
_RADII, _POWER = (0.03, 0.4), 3  # The loss weighs k-space by a power of its radius, within these.
_AVERAGING, _LOOK_EVERY, _PATIENCE = 0.025, 25, 3  # A step's weight; steps; looks with no gain.
_DAMPINGS = (0.02, 0.08, 0.25)  # Of the last step. Held-out samples choose among them.


def fit(kind: str, problem: Problem, options: Options, progress: Callable[[float], None]) -> Tensor:
    """Complex images `[slices, ky, kx]`: the mean that best predicts held-out samples, moved
    towards all samples.
    """
    kept, held = problem.split(options.seed)
    count, doubt = options.sizes[0], pair(problem.data, 1, _DOUBT * (not problem.real))
    mean = torch.zeros_like(problem.data[:, 0])
    phase, best = _phase(kept, mean), Best(held, _PATIENCE)
    generator, weights = seeded(kind, problem, options), _weights(problem)
    scales = pair(mean, 1, _ACROSS)[: 2 - problem.real] * problem.sense.seen
    for step, parts in enumerate(_iterates(generator, count, options.seed)):
        images = from_parts(parts * scales, phase)
        errors = torch.view_as_real(kept.residual(images)).square().sum((1, 4))
        (weights * errors).mean((1, 2)).sqrt().sum().backward()
        mean = mean.lerp(images.detach(), max(_AVERAGING, 3 / (step + 3)))
        progress((step + 1) / count)
        if (count - 1 - step) % _LOOK_EVERY == 0:
            if not mean.isfinite().all():  # An earlier mean would hide that the fit has diverged.
                return mean
            phase = _phase(kept, mean)
            if not best.consider(consistent(kept, mean, phase, doubt, _DAMPINGS[-1]), source=mean):
                break
    phase, last = _phase(kept, best.images), Best(held)
    for damping in _DAMPINGS:
        last.consider(consistent(kept, best.images, phase, doubt, damping), damping)
    return consistent(problem, best.images, phase, doubt, last.setting.view(-1, 1, 1, 1))


def _iterates(generator: Generator, count: int, seed: int) -> Iterator[Tensor]:
    """Its outputs. After each, it takes a step on the gradient that the caller has left."""
    kernels = list(filter(_is_kernel, generator.parameters()))
    others = [p for p in generator.parameters() if p.requires_grad and not _is_kernel(p)]
    for unit in generator.units():
        unit.strength.data.fill_(_STRENGTH)
        unit.noise.zero_()
    maps = [unit.noise.requires_grad_() for unit in generator.units()[:-2]]
    optimiser = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)
    optimiser.add_param_group({"params": maps})
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    random = torch.Generator(maps[0].device).manual_seed(seed)
    for step in range(count):
        warmth = min(1, (step + 0.5) / _WARMING)
        for group, rate in zip(optimiser.param_groups, (_RATE, _MAP_RATE), strict=True):
            group["lr"] = rate * warmth
        generator.zero_grad()
        shakes = [torch.empty_like(each[0]).normal_(0, _SHAKE, generator=random) for each in maps]
        for each, shake in zip(maps, shakes, strict=True):
            each.data.add_(shake)
        yield generator()
        optimiser.step()
        for each, shake in zip(maps, shakes, strict=True):
            each.data = functional.softshrink(each.data - shake, _SHRINK * warmth)
        for kernel, momentum in zip(kernels, momenta, strict=True):  # Muon, for each slice.
            assert kernel.grad is not None
            ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).flatten(2)
            rate = _KERNEL_RATE * warmth * math.sqrt(ahead.shape[2])
            kernel.data.sub_(orthogonal(ahead).reshape(kernel.shape), alpha=rate)


def _is_kernel(weight: Tensor) -> bool:
    return weight.ndim == 5 and weight.shape[4] > 1


def _phase(problem: Problem, images: Tensor) -> Tensor:
    """The smooth phase that the samples give these images."""
    one = images.real.new_ones(())
    return one if problem.real else smooth_phase(consistent(problem, images, one, one, 0.05))


def _weights(problem: Problem) -> Tensor:
    """`[ky, kx]`. A generator learns fine detail last, unless that weighs more."""
    return (problem.radius + _RADII[0]).clamp_(max=_RADII[1]).pow_(_POWER).to(problem.data.device)
