"""Blur: sharpen as far as a magnitude image allows, which is until it would turn negative.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy import fft
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.blur import matrix
from mrmend.core.filters import lines_along
from mrmend.mend.stages.base import Case, Repair

_NARROWEST_VOXELS, _WIDEST_MM = 0.3, 3.0  # The range of σ that is tried.
_OWN_BLUR_MM = 0.55  # A scanner's filters, or one resampling, can blur as much.
# Shares of the change's energy that may lie below the floor.
_LINE_UNDERSHOOT, _VOLUME_UNDERSHOOT, _PLAINLY_TOO_WIDE = 3e-5, 2e-3, 1e-2
_DAMPINGS = (1e-3, 1e-2, 5e-2)  # Of the inverse filter's gain, tried in turn.
_DARKEST = -0.01  # An amplitude. With a voxel below it, the volume is no magnitude image.
_LEFT = {False: 0.2, True: 0.6}  # Fitted, for a cube and a native scan: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds `std`, the Gaussian's σ along each axis, in mm."""
    floor = float(volume.min())
    if "noise" in case.found or floor < _DARKEST:
        return None
    floor = min(floor, 3 * floor)  # What an earlier stage left below 0 will grow.
    lines = (lines_along(volume, axis, 1800).numpy() for axis in range(3))
    sigmas = np.array([_widest(*pair, floor) for pair in zip(lines, case.spacing, strict=True)])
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
                return Repair(torch.from_numpy(sharp), _LEFT[case.native], details)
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
