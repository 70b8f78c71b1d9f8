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
from mrmend.mend.stages.deconvolution import deconvolve, inverse, noise_gain

_NARROWEST_VOXELS, _WIDEST_MM = 0.3, 3.0  # The range of σ that is tried.
_OWN_BLUR_MM = 0.55  # A scanner's filters, or one resampling, can blur as much.
# Shares of the change's energy that may lie below the floor.
_LINE_UNDERSHOOT, _VOLUME_UNDERSHOOT, _PLAINLY_TOO_WIDE = 3e-5, 2e-3, 1e-2
_DAMPINGS = (1e-3, 1e-2, 5e-2)  # Of the inverse filter's gain, tried in turn.
_DARKEST = -0.01  # An amplitude. With a voxel below it, the volume is no magnitude image.
_LEFT = {False: 0.2, True: 0.6}  # Fitted, for a cube and a native scan: see `Repair.left`.
# Under noise, an edge's width is the σ at which sharpening digs a dip beside a share of the lines.
_EDGE_DAMPING, _DIP, _DIPPED_LINES = 0.1, 0.04, 0.03  # The dip is an amplitude, before the gain.
_NOISIEST = 0.012  # A σ. Much more would dig such dips by itself.
_OWN_EDGE, _OWN_EDGE_MM = 0.55, 1.1  # The widest of eleven clean heads, in voxels and in mm.
_SOFT, _TRUSTED = 1.15, 0.95  # The least ratio to that width; the share of σ that is undone.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds `std`, the Gaussian's σ along each axis, in mm."""
    if case.undenoised:
        return _under_noise(*case.undenoised, case)
    floor = float(volume.min())
    if "noise" in case.found or floor < _DARKEST:
        return None
    floor = min(floor, 3 * floor)  # What an earlier stage left below 0 will grow.
    lines = (lines_along(volume, axis, 1800).numpy() for axis in range(3))
    sigmas = np.array([_widest(*pair, floor) for pair in zip(lines, case.spacing, strict=True)])
    if not sigmas.any() or (case.native and (sigmas * case.spacing).max() < _OWN_BLUR_MM):
        return None
    for share in (1.0, 0.9, 0.75):
        response = _responses(volume, share * sigmas)
        for damping in _DAMPINGS[case.native :]:
            sharp = _filtered(inverse(response, damping), volume)
            if _undershoot(sharp.numpy(), volume.numpy(), floor) < _VOLUME_UNDERSHOOT:
                details = {"std": (share * sigmas * case.spacing).tolist()}
                return Repair(sharp, _LEFT[case.native], details)
    return None


def _under_noise(volume: Tensor, noise: float, case: Case) -> Repair | None:
    """Noise hides small undershoots, so the blur is what the edges have beyond a clean head's."""
    if noise > _NOISIEST:
        return None
    edges = np.array([_edge(volume, axis, size) for axis, size in enumerate(case.spacing)])
    own = np.maximum(_OWN_EDGE, _OWN_EDGE_MM / np.array(case.spacing))
    if (edges < _SOFT * own).all():
        return None
    sigmas = _TRUSTED * np.sqrt((edges**2 - own**2).clip(min=0))
    sharp = deconvolve(volume, _responses(volume, sigmas), _filtered, noise, case)
    case.undenoised = sharp, noise
    details = {"std": (sigmas * case.spacing).tolist()}
    return Repair(case.denoised(sharp, noise), _LEFT[True], details)


def _edge(volume: Tensor, axis: int, voxel_mm: float) -> float:
    """The width of the head's sharpest edges along an axis, in voxels; or 0 if it shows none."""
    every = lines_along(volume, axis)
    lines = every[every.amax(1) > 0.3].numpy()
    air = max(0.0, float(every.mean(1).quantile(0.1)))
    spectrum = fft.dct(lines, norm="ortho")
    for sigma in np.arange(_NARROWEST_VOXELS, _WIDEST_MM / voxel_mm, 0.025):
        gains = inverse(_response(lines.shape[1], sigma), _EDGE_DAMPING)
        dips = fft.idct(spectrum * gains, norm="ortho") < air - _DIP * noise_gain(gains)
        if dips.sum() > _DIPPED_LINES * len(lines):
            return float(sigma)
    return 0.0


def _responses(volume: Tensor, sigmas: np.ndarray) -> np.ndarray:
    x, y, z = (_response(*pair) for pair in zip(volume.shape, sigmas, strict=True))
    return np.multiply.outer(np.outer(x, y), z)


def _filtered(response: np.ndarray, volume: Tensor) -> Tensor:
    workers = torch.get_num_threads()
    spectrum = fft.dctn(volume.numpy(), norm="ortho", workers=workers)
    return torch.from_numpy(fft.idctn(spectrum * response, norm="ortho", workers=workers))


def _widest(lines: np.ndarray, voxel_mm: float, floor: float) -> float:
    """The widest Gaussian, in voxels, that can be undone along these lines.

    Sampled Gaussians do not quite divide, so a width just short of the true one undershoots too.
    The true width then shows as a notch.
    """
    spectrum = fft.dct(lines, norm="ortho")

    def undershoot(sigma: float) -> float:
        gains = inverse(_response(lines.shape[1], sigma), 3e-4)
        return _undershoot(fft.idct(spectrum * gains, norm="ortho"), lines, floor)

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


def _undershoot(sharp: np.ndarray, blurred: np.ndarray, floor: float) -> float:
    """The energy below the floor, as a share of the change."""
    below, change = np.minimum(sharp - floor, 0).ravel(), (sharp - blurred).ravel()
    return float(below @ below) / float(change @ change) if change.any() else np.inf
