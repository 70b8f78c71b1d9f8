"""Move an image towards its samples, and each of its parts only as far as it is in doubt."""

import torch
from torch import Tensor

from mrmend.kspace.operator import Sense
from mrmend.kspace.phase import from_parts, to_parts
from mrmend.kspace.problem import Problem

_RATE, _MOMENTUM = 1.3, 0.3  # Set by hand. The unrolled network's weights depend on them.
_STEPS = 12


def newton_step(
    sense: Sense,
    gradient: Tensor,
    phase: Tensor,
    doubt: Tensor,
    damping: Tensor | float,
    steps: int,
) -> Tensor:
    """D (D AᴴA D + λ)⁻¹ D times the gradient's parts, for a `doubt` D ≤ 1 and a `damping` λ.

    It is found by Polyak's method, in this many `steps`.
    """
    rate = _RATE / (1 + damping)
    step, previous = rate * doubt * gradient, torch.zeros_like(gradient)
    for _ in range(steps):
        explained = to_parts(sense.normal(from_parts(doubt * step, phase)), phase)
        rest = doubt * (gradient - explained) - damping * step
        step, previous = step + rate * rest + _MOMENTUM * (step - previous), step
    return doubt * step


def consistent(
    problem: Problem, images: Tensor, phase: Tensor, doubt: Tensor, damping: Tensor | float
) -> Tensor:
    """The images after one Newton step."""
    gradient = to_parts(-problem.sense.adjoint(problem.residual(images)), phase)
    step = newton_step(problem.sense, gradient, phase, doubt, damping, _STEPS)
    return images + from_parts(step, phase)
