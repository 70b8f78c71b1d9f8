"""What motion has done to a scan, as it would be measured against a registered still twin."""

import torch
from torch import Tensor

from mrmend.core.filters import pool, spread
from mrmend.core.shears import along

_BLOCKS = (16, 16, 16)  # In voxels. A change of brightness that is smoother is no error.
_EVERY = 3  # The fit takes every n-th voxel along each axis.


def true_error(moved: Tensor, still: Tensor, brain: Tensor) -> Tensor:
    """Their difference, less what a small rigid move or a smooth gain of the still scan explains.

    The move is fitted to first order, in the boolean mask `brain`, and takes voxels to be cubes.
    """
    error, slopes = moved - still, torch.gradient(still)
    lines = [torch.arange(n, device=still.device) - n / 2 for n in still.shape]
    places = [along(line / 64, axis) for axis, line in enumerate(lines)]
    turns = [places[a] * slopes[b] - places[b] * slopes[a] for a, b in ((0, 1), (1, 2), (2, 0))]
    terms, some = [still, *slopes, *turns], (slice(None, None, _EVERY),) * 3
    rows = torch.stack([each[some][brain[some]] for each in (error, *terms)]).double()
    gram = rows[1:] @ rows.T
    ridge = 1e-6 * torch.eye(len(terms), device=still.device)
    for term, weight in zip(
        terms, torch.linalg.solve(gram[:, 1:] + ridge, gram[:, 0]), strict=True
    ):
        error -= float(weight) * term
    means = pool(error * brain, _BLOCKS) / (pool(brain.float(), _BLOCKS) + 0.05)
    return error - spread(means, error.shape)
