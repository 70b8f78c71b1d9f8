"""Blur: sharpen as far as a magnitude image allows, which is until it would turn negative."""

import numpy as np
import torch
from scipy import fft
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.blur import matrix
from mrmend.networks.mend.filters import lines_along
from mrmend.networks.mend.stage import Case, Repair

_NARROWEST_VOXELS, _WIDEST_MM = 0.3, 3.0
_OWN_BLUR_MM = 0.55  # A scanner's filters, or one resampling, can blur as much.
_LINE_UNDERSHOOT, _VOLUME_UNDERSHOOT, _PLAINLY_TOO_WIDE = 3e-5, 2e-3, 1e-2
_DAMPINGS = (1e-3, 1e-2, 5e-2)
_DARKEST = -0.01


def repair(volume: Tensor, case: Case) -> Repair | None:
    floor = float(volume.min())
    if "noise" in case.found or floor < _DARKEST:
        return None
    floor = min(floor, 3 * floor)  # What an earlier stage left below 0 will grow.
    sigmas = np.array(
        [
            _widest(lines_along(volume, a, 1800).numpy(), s, floor)
            for a, s in enumerate(case.spacing)
        ]
    )
    if not sigmas.any() or (case.native and (sigmas * case.spacing).max() < _OWN_BLUR_MM):
        return None
    voxels, workers = volume.numpy(), torch.get_num_threads()
    spectrum = fft.dctn(voxels, norm="ortho", workers=workers)
    for share in (1.0, 0.9, 0.75):
        x, y, z = (_response(n, share * s) for n, s in zip(voxels.shape, sigmas, strict=True))
        response = np.multiply.outer(np.outer(x, y), z)
        for damping in _DAMPINGS[case.native :]:
            sharp = fft.idctn(spectrum * _inverse(response, damping), norm="ortho", workers=workers)
            if _undershoot(sharp, voxels, floor) < _VOLUME_UNDERSHOOT:
                details = {"std": (share * sigmas * case.spacing).tolist()}
                return Repair(torch.from_numpy(sharp), 0.6 if case.native else 0.2, details)
    return None


def _widest(lines: np.ndarray, voxel_mm: float, floor: float) -> float:
    """The widest Gaussian, in voxels, that can be undone along these lines.

    Sampled Gaussians do not quite divide, so a width just short of the true one undershoots too.
    The true width then shows as a notch.
    """
    spectrum = fft.dct(lines, norm="ortho")

    def undershoot(sigma: float) -> float:
        inverse = _inverse(_response(lines.shape[1], sigma), 3e-4)
        return _undershoot(fft.idct(spectrum * inverse, norm="ortho"), lines, floor)

    sigmas, shares = [_NARROWEST_VOXELS], [undershoot(_NARROWEST_VOXELS)]
    if shares[0] > _LINE_UNDERSHOOT:
        return 0.0
    while shares[-1] < _PLAINLY_TOO_WIDE and sigmas[-1] < _WIDEST_MM / voxel_mm:
        sigmas.append(1.03 * sigmas[-1])
        shares.append(undershoot(sigmas[-1]))
    for index in range(len(sigmas) - 2, 0, -1):
        if shares[index] < min(shares[index - 1], shares[index + 1]):
            notch = minimize_scalar(undershoot, bounds=(sigmas[index - 1], sigmas[index + 1]))
            if notch.fun < _LINE_UNDERSHOOT:
                return float(notch.x)
        if shares[index] < _LINE_UNDERSHOOT / 10:
            return sigmas[index]
    return 0.0


def _response(size: int, sigma: float) -> np.ndarray:
    """A blur that is mirrored at the ends scales each cosine by a factor."""
    impulse = np.eye(size)[0]
    return (fft.dct(matrix(size, sigma)[:, 0]) / fft.dct(impulse)).astype(np.float32)


def _inverse(response: np.ndarray, damping: float) -> np.ndarray:
    return response * (1 + damping**2) / (response**2 + damping**2)


def _undershoot(sharp: np.ndarray, blurred: np.ndarray, floor: float) -> float:
    """The energy below the floor, as a share of the change."""
    below, change = np.minimum(sharp - floor, 0).ravel(), (sharp - blurred).ravel()
    return float(below @ below) / float(change @ change) if change.any() else np.inf
