"""Mean squared error, PSNR and Dice."""

import math

import numpy as np

PSNR_CAP_DB = 60.0


def mean_squared_error(
    image: np.ndarray, reference: np.ndarray, mask: np.ndarray | None = None
) -> float:
    """Over the volume, or inside `mask`. NaN if any voxel of `image` is not finite."""
    if not np.isfinite(image).all():
        return math.nan
    error = np.square(image - reference, dtype=np.float64)
    return float(error.mean() if mask is None else error.sum(where=mask) / np.count_nonzero(mask))


def psnr(mse: float) -> float:
    """PSNR in dB at data range 1, capped at 60. A non-finite error gives NaN, never a score."""
    if not math.isfinite(mse):
        return math.nan
    return min(PSNR_CAP_DB, -10 * math.log10(mse)) if mse > 0 else PSNR_CAP_DB


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The overlap of two boolean masks. An empty mask overlaps nothing, itself included."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 0.0
