"""Thick slices: find which planes were measured, put them in their true places, fill the rest.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from mrmend.artifacts.anisotropy import factors
from mrmend.core.filters import axis_last
from mrmend.core.geometry import apply_along
from mrmend.mend.networks.refiner import Task
from mrmend.mend.stages.base import Case, Repair
from mrmend.quality.slices import thickness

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


def task(downsampling: float, voxel_mm: float) -> Task:
    """The refiner's task for filling in between slices of this thickness."""
    return Task("planes", 0.016 * downsampling, voxel_mm)


def fill(size: int, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that interpolates between measured planes, and each plane's distance from one."""
    places, identity = np.arange(size).clip(planes[0], planes[-1]), np.eye(len(planes))
    linear = np.column_stack([np.interp(places, planes, column) for column in identity])
    gaps = np.abs(np.arange(size)[:, None] - planes).min(axis=1)
    return (linear + CubicSpline(planes, identity)(places)) / 2, gaps.astype(np.float32)
