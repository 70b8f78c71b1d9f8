"""Every method behind one call: from k-space of any scale to magnitude images on that scale."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mrmend.core.errors import unknown_choice
from mrmend.kspace import LABELS, RECIPES, coils, fitting, masks, operator, sparsity
from mrmend.kspace.problem import Options, Problem

_CS_WEIGHTS = (3e-4, 1e-3, 3e-3, 1e-2)  # Half a decade apart. Held-out samples choose among them.
_CS_ITERATIONS = 100  # SigPy's default.


def reconstruct(
    kspace: np.ndarray,
    method: str = "sparse",
    options: Options | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> np.ndarray:
    """From centred `[slices, coils, ky, kx]`, with zeros where unsampled, to `[slices, ky, kx]`.

    The slices are fitted together, on a GPU if there is one. A slice that is empty or fully sampled
    has nothing to fit, and is given its inverse FFT by every method.
    """
    options = options or Options()
    check(method, options)
    scales = np.abs(kspace).max(axis=(1, 2, 3), keepdims=True).astype(np.float64)
    scales[scales == 0] = 1
    data, sampled = (kspace / scales).astype(np.complex64), (kspace != 0).any(axis=1)
    images = operator.ifft(torch.from_numpy(data)).abs().square().sum(1).sqrt().numpy()
    open_slices = [
        i for i, mask in enumerate(sampled) if mask.any() and not masks.is_complete(mask)
    ]
    if method != "zero-filled" and open_slices:
        bright = np.percentile(images[open_slices], 99.5, axis=(1, 2))[:, None, None]
        problem = pose(data[open_slices] / bright[:, None], sampled[open_slices], options.real)
        if method == "cs":
            found = _compressed_sensing(problem, options.seed)
        elif method == "sparse":
            found = sparsity.solve(problem, options.seed)[1]
        else:
            found = fitting.fit(method, problem, options, progress)
        images[open_slices] = bright * found.abs().cpu().numpy()
    return (images * scales[:, 0]).astype(np.float32)


def check(method: str, options: Options) -> None:
    """Refuse an unknown method or recipe, before any work."""
    if method not in LABELS:
        raise unknown_choice("method", method, LABELS)
    if options.recipe not in RECIPES:
        raise unknown_choice("recipe", options.recipe, RECIPES)


def pose(kspace: np.ndarray, sampled: np.ndarray, real: bool) -> Problem:
    """The problem for `[slices, coils, ky, kx]` and its masks `[slices, ky, kx]`."""
    data = np.stack([coils.compressed(one) for one in kspace.astype(np.complex64)])
    maps = np.stack([coils.coil_maps(*pair) for pair in zip(data, sampled, strict=True)])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = [torch.from_numpy(array).to(device) for array in (data, maps, sampled[:, None])]
    return Problem(tensors[0], operator.Sense(*tensors[1:]), real)


def _compressed_sensing(problem: Problem, seed: int) -> Tensor:
    """SigPy's ℓ₁-wavelet reconstruction, at the weight that best predicts held-out samples."""
    kept, held = problem.split(seed)
    slices = range(len(problem.data))
    trials = [held.error(_l1_wavelet(kept, [weight for _ in slices])) for weight in _CS_WEIGHTS]
    return _l1_wavelet(problem, [_CS_WEIGHTS[i] for i in torch.stack(trials).argmin(0).tolist()])


def _l1_wavelet(problem: Problem, weights: list[float]) -> Tensor:
    from sigpy.mri.app import L1WaveletRecon

    data, mask = problem.data, problem.sense.mask
    if problem.real:  # Each sample then gives its mirror too.
        shifts = [1 - side % 2 for side in data.shape[2:]]
        mirrored, other = (part.flip(2, 3).roll(shifts, (2, 3)) for part in (data.conj(), mask))
        data, mask = torch.where(mask, data, mirrored), mask | other
    arrays = (part.cpu().numpy() for part in (data, problem.sense.maps, mask))
    images = [
        L1WaveletRecon(
            y, maps, weight, sampled, max_iter=_CS_ITERATIONS, alpha=1.0, show_pbar=False
        ).run()
        for y, maps, sampled, weight in zip(*arrays, weights, strict=True)
    ]
    return problem.data.new_tensor(np.stack(images))
