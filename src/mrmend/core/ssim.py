"""Structural similarity in 3D, as scikit-image defines it by default."""

import math

import numba
import numpy as np

from mrmend.core.geometry import contiguous

_SIDE = 7  # The window, in voxels: scikit-image's default.
_COUNT = _SIDE**3
_C1, _C2 = 0.01**2, 0.03**2


def ssim(image: np.ndarray, reference: np.ndarray) -> float:
    """Mean SSIM at data range 1, over all 7³ windows inside the volume (Wang et al. 2004).

    NaN if `image` is not finite.
    """
    if not np.isfinite(image).all():
        return math.nan
    if image.flags.f_contiguous:  # As NIfTI stores it. The measure is the same in any axis order.
        image, reference = image.T, reference.T
    return float(_mean_ssim(contiguous(image), contiguous(reference)))


@numba.njit(cache=True, fastmath=True, nogil=True)
def _mean_ssim(x: np.ndarray, y: np.ndarray) -> float:
    """One pass, with running sums of x, y, x² + y² and xy over the last 7 planes and 7 rows."""
    planes, rows, columns = x.shape
    inner = columns - _SIDE + 1
    over_planes = np.zeros((rows, 4, columns))
    over_rows = np.zeros((4, columns))
    window = np.zeros((4, inner))
    total = 0.0
    for plane in range(planes):
        _add_moments(over_planes, x[plane], y[plane], 1.0)
        if plane < _SIDE - 1:
            continue
        over_rows[:] = 0
        for row in range(rows):
            over_rows += over_planes[row]
            if row < _SIDE - 1:
                continue
            for moment in range(4):
                line, out = over_rows[moment], window[moment]
                for k in range(inner):
                    first = line[k] + line[k + 1] + line[k + 2] + line[k + 3]
                    out[k] = (first + line[k + 4] + line[k + 5] + line[k + 6]) / _COUNT
            for k in range(inner):
                product = window[0, k] * window[1, k]
                squares = window[0, k] ** 2 + window[1, k] ** 2
                variances = (window[2, k] - squares) * (_COUNT / (_COUNT - 1))
                covariance = (window[3, k] - product) * (_COUNT / (_COUNT - 1))
                value = (2 * product + _C1) * (2 * covariance + _C2)
                total += value / ((squares + _C1) * (variances + _C2))
            over_rows -= over_planes[row - _SIDE + 1]
        _add_moments(over_planes, x[plane - _SIDE + 1], y[plane - _SIDE + 1], -1.0)
    return total / ((planes - _SIDE + 1) * (rows - _SIDE + 1) * inner)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _add_moments(sums: np.ndarray, x: np.ndarray, y: np.ndarray, sign: float) -> None:
    for row in range(x.shape[0]):
        for k in range(x.shape[1]):
            a, b = np.float64(x[row, k]), np.float64(y[row, k])
            sums[row, 0, k] += sign * a
            sums[row, 1, k] += sign * b
            sums[row, 2, k] += sign * (a * a + b * b)
            sums[row, 3, k] += sign * a * b
