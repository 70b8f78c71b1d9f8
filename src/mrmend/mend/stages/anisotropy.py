"""Thick slices: find which planes were measured, put them in their true places, fill the rest.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.anisotropy import factors
from mrmend.core.filters import axis_last, lines_along
from mrmend.core.geometry import apply_along
from mrmend.mend.networks.refiner import Task
from mrmend.mend.stages.base import Case, Repair

_THINNEST, _THICKEST = 1.4, 6.0  # Slice thicknesses, in voxels.
_RHYTHM = 0.15  # The least relative amplitude of the period in the lines' bends.
_UNEXPLAINED = 0.35  # The largest misfit, as a share of a wrong thickness's.
_SHORTEST = 24  # In voxels: a shorter line shows no period.
_LEFT = 0.8  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the `axis` with thick slices, and their thickness in voxels, `downsampling`."""
    fits = [(*fit, axis) for axis in range(3) if (fit := thickness(volume, axis))]
    if not fits:
        return None
    _, downsampling, axis = min(fits)
    planes, interpolation = factors(volume.shape[axis], downsampling)
    spreading, gaps = fill(volume.shape[axis], planes)
    spread = apply_along(spreading @ np.linalg.pinv(interpolation), volume, axis).movedim(axis, 2)
    condition = task(downsampling, axis_last(case.spacing, axis)[2])
    refined = case.networks.refiner.restore(spread, condition, spread.new_tensor(gaps))
    restored = torch.where(torch.from_numpy(gaps > 0), refined, spread).movedim(2, axis)
    return Repair(restored.contiguous(), _LEFT, {"axis": axis, "downsampling": downsampling})


def thickness(volume: Tensor, axis: int) -> tuple[float, float] | None:
    """The result of `_fit`, if the volume was interpolated along this axis."""
    fit = _fit(lines_along(volume, axis).numpy())
    return fit if fit[0] < _UNEXPLAINED else None


def task(downsampling: float, voxel_mm: float) -> Task:
    """The refiner's task for filling in between slices of this thickness."""
    return Task("planes", 0.016 * downsampling, voxel_mm)


def fill(size: int, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that interpolates between measured planes, and each plane's distance from one."""
    places, identity = np.arange(size).clip(planes[0], planes[-1]), np.eye(len(planes))
    linear = np.column_stack([np.interp(places, planes, column) for column in identity])
    gaps = np.abs(np.arange(size)[:, None] - planes).min(axis=1)
    return (linear + CubicSpline(planes, identity)(places)) / 2, gaps.astype(np.float32)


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
