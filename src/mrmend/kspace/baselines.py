"""SigPy's reconstructions, at the user's weight or at the one that predicts held-out samples."""

import numpy as np
import torch
from torch import Tensor

from mrmend.kspace.problem import Options, Problem

# Each one's class in SigPy; its settings, with SigPy's usual count; and the weights to choose from.
APPS: dict[str, tuple[str, dict[str, float], tuple[float, ...]]] = {
    "cs": ("L1WaveletRecon", {"max_iter": 100, "alpha": 1.0}, (3e-4, 1e-3, 3e-3, 1e-2)),
    "sense": ("SenseRecon", {"max_iter": 30}, (1e-4, 1e-3, 1e-2, 1e-1)),
}


def solve(method: str, problem: Problem, options: Options) -> Tensor:
    """Complex images `[slices, ky, kx]`."""
    slices, weights = range(len(problem.data)), APPS[method][2]
    if options.weight is not None:
        return _run(method, problem, [options.weight for _ in slices])
    kept, held = problem.split(options.seed)
    trials = [held.error(_run(method, kept, [weight for _ in slices])) for weight in weights]
    return _run(method, problem, [weights[i] for i in torch.stack(trials).argmin(0).tolist()])


def _run(method: str, problem: Problem, weights: list[float]) -> Tensor:
    from sigpy.mri import app

    (name, settings, _), data, mask = APPS[method], problem.data, problem.sense.mask
    if problem.real:  # Each sample then gives its mirror too.
        shifts = [1 - side % 2 for side in data.shape[2:]]
        mirrored, other = (part.flip(2, 3).roll(shifts, (2, 3)) for part in (data.conj(), mask))
        data, mask = torch.where(mask, data, mirrored), mask | other
    arrays = (part.cpu().numpy() for part in (data, problem.sense.maps, mask))
    images = [
        getattr(app, name)(y, maps, weight, sampled, show_pbar=False, **settings).run()
        for y, maps, sampled, weight in zip(*arrays, weights, strict=True)
    ]
    return problem.data.new_tensor(np.stack(images))
