"""Adam, but for weight matrices, whose momentum is made orthogonal (Muon; Jordan et al. 2024).

Every direction of a layer then learns at one pace, which suits a budget of minutes.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from mrmend.runtime.devices import half_precision

_RATE_FACTOR = 10  # An orthogonal step has far smaller entries than Adam's.
_NARROWEST = 16  # Rows or columns: a thinner matrix takes Adam's steps.
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 4  # Jordan et al.'s coefficients.


class Muon(torch.optim.Adam):
    """Takes Adam's place. Biases, norms and thin matrices still take Adam's steps."""

    def __init__(self, parameters: Iterable[nn.Parameter], betas: tuple[float, float]) -> None:
        super().__init__(parameters, betas=betas, fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        taken = {p: p.grad for p in group["params"] if p.grad is not None and _is_matrix(p)}
        for weight, gradient in taken.items():
            state = self.state[weight]
            if not state:  # Adam restores no state that lacks a `step`.
                state.update(step=weight.new_zeros(()), momentum=torch.zeros_like(weight))
            state["momentum"].lerp_(gradient, 1 - group["betas"][0])
            ahead = gradient.lerp(state["momentum"], group["betas"][0]).flatten(1)
            weight.sub_(_orthogonal(ahead).view(weight.shape), alpha=_RATE_FACTOR * group["lr"])
            weight.grad = None
        super().step()
        for weight, gradient in taken.items():
            weight.grad = gradient


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.flatten(1).shape) >= _NARROWEST


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    if half_precision(matrix.device) == torch.bfloat16:
        matrix = matrix.bfloat16()
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, terms, matrix, beta=linear)
    return matrix
