"""Thick slices, whether the header states them or they were interpolated to a finer grid."""

import numpy as np
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.anisotropy import factors
from mrmend.core.files import Record
from mrmend.core.filters import lines_along
from mrmend.core.geometry import Spacing

# Set by hand, on TorchIO's anisotropy in IXI heads and in 1 mm heads.
_THINNEST, _THICKEST = 1.4, 6.0  # Slice thicknesses, in voxels.
_RHYTHM = 0.15  # The least relative amplitude of the period in the lines' bends.
_UNEXPLAINED = 0.35  # The largest misfit, as a share of a wrong thickness's.
_SHORTEST = 24  # In voxels: a shorter line shows no period.


def measure(volume: Tensor, spacing: Spacing) -> tuple[float, Record]:
    """The thickest true slice in mm; its `axis`, and whether it was `interpolated`."""
    voxels = [fit[1] if (fit := thickness(volume, axis)) else 1.0 for axis in range(3)]
    axis = int(np.multiply(voxels, spacing).argmax())
    return float(voxels[axis] * spacing[axis]), {"axis": axis, "interpolated": voxels[axis] > 1}


def thickness(volume: Tensor, axis: int) -> tuple[float, float] | None:
    """The result of `_fit`, if the volume was interpolated along this axis."""
    fit = _fit(lines_along(volume, axis).numpy())
    return fit if fit[0] < _UNEXPLAINED else None


def _fit(lines: np.ndarray) -> tuple[float, float]:
    """How poorly the best thickness fits these lines, beside its neighbours; and that thickness.

    Interpolated lines bend only at the measured planes. The rhythm of the bends suggests a few
    thicknesses, and each is tried: its interpolation should account for all of the lines.
    """
    size = lines.shape[1]
    bends = np.square(np.diff(lines, 2)).sum(axis=0)
    if size < _SHORTEST or not bends.any():
        return np.inf, 1.0
    local = np.convolve(bends, np.hanning(15) / 7, "same")
    active = local > 0.02 * np.median(local[local > 1e-3 * local.max()])
    rhythm = np.where(active, bends / (local + 1e-20) - 1, 0)
    spectrum = np.abs(np.fft.rfft(rhythm, 32 * size)) / active.sum()
    rates = np.fft.rfftfreq(32 * size)
    spectrum[rates < 1 / _THICKEST] = 0
    if spectrum.max() < _RHYTHM:
        return np.inf, 1.0
    rate, slopes = rates[spectrum.argmax()], np.diff(lines[:, 3:-3]).astype(np.float64)
    gram = slopes.T @ slopes
    scale = 1 / np.sqrt(
        np.convolve(np.diag(gram), np.ones(9), "same") + 0.1 * np.trace(gram) / size
    )
    gram *= np.outer(scale, scale)

    def residual(downsampling: float) -> float:
        columns = np.diff(factors(size, downsampling)[1][3:-3], axis=0) * scale[:, None]
        normal = columns.T @ columns + 1e-9 * scale.mean() ** 2 * np.eye(columns.shape[1])
        explained = np.trace(np.linalg.solve(normal, columns.T @ gram @ columns))
        return float(max(0.0, 1 - explained / np.trace(gram)))

    best = (np.inf, 1.0)
    for guess in (1 / rate, 1 / (1 - rate), 2 / rate, 2 / (1 - rate)):
        if not _THINNEST <= guess <= _THICKEST:
            continue
        step = guess**2 / size / 20
        trials = guess + step * np.arange(-8, 9)
        start = trials[np.argmin([residual(trial) for trial in trials])]
        found = minimize_scalar(residual, bounds=(start - step, start + step))
        chance = min(residual(found.x + sign * 30 * step) for sign in (-1, 1))
        best = min(best, (float(found.fun / (chance + 1e-12)), float(found.x)))
    return best
