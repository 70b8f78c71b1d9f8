"""Adam, but for weight matrices, whose momentum is made orthogonal (Muon; Jordan et al. 2024).

Every direction of a layer then learns at one pace, which suits a budget of minutes.
"""

from collections import defaultdict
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
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in taken:
            alike[weight.shape].append(weight)
            if not self.state[weight]:  # Adam restores no state that lacks a `step`.
                self.state[weight].update(
                    step=weight.new_zeros(()), momentum=torch.zeros_like(weight)
                )
            weight.grad = None
        for shape, weights in alike.items():  # Together, since a GPU would wait for so many calls.
            gradients = [taken[weight] for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - group["betas"][0])
            ahead = torch.stack(torch._foreach_lerp(gradients, momenta, group["betas"][0]))
            steps = orthogonal(ahead.flatten(2)).reshape(-1, *shape).float().unbind()
            torch._foreach_sub_(weights, steps, alpha=_RATE_FACTOR * group["lr"])
        super().step()
        for weight, gradient in taken.items():
            weight.grad = gradient


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(len(weight), weight.numel() // len(weight)) >= _NARROWEST


def orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value of `[count, rows, columns]` near 1."""
    if matrix.shape[1] > matrix.shape[2]:
        return orthogonal(matrix.mT).mT
    matrix = matrix / (matrix.norm(dim=(1, 2), keepdim=True) + 1e-12)
    if half_precision(matrix.device) == torch.bfloat16:
        matrix = matrix.bfloat16()
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.mT
        terms = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.baddbmm(matrix, terms, matrix, beta=linear)
    return matrix
