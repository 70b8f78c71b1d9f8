"""The compiled loop of `resampling`. It is a module apart because numba takes 0.4 s to load."""

import numba
import numpy as np


@numba.njit(cache=True, fastmath=True, nogil=True)
def fill_planes(
    source: np.ndarray, m: np.ndarray, background: float, target: np.ndarray, first: int, step: int
) -> None:
    """Resample every n-th plane of the target, so that n threads can share the work.

    Each line first finds its cells, in a loop that vectorises, and then reads them.
    """
    (nx, ny, nz), length, flat = source.shape, target.shape[2], source.ravel()
    # Unsigned offsets spare numba its check for negative indices.
    dx, dy, dz = np.uint64(ny * nz * (nx > 1)), np.uint64(nz * (ny > 1)), np.uint64(nz > 1)
    cells, shares = np.empty((3, length), np.int32), np.empty((3, length), np.float32)
    for i in range(first, target.shape[0], step):
        for j in range(target.shape[1]):
            for axis in range(3):
                start = m[axis, 0] * i + m[axis, 1] * j + m[axis, 3]
                _locate(start, m[axis, 2], source.shape[axis], cells[axis], shares[axis])
            line = target[i, j]
            for k in range(length):
                a, b, c = cells[0, k], cells[1, k], cells[2, k]
                if (a | b | c) < 0:
                    line[k] = background
                    continue
                at, v, w = np.uint64((a * ny + b) * nz + c), shares[1, k], shares[2, k]
                near = _bilinear(flat, at, dy, dz, v, w)
                line[k] = near + shares[0, k] * (_bilinear(flat, at + dx, dy, dz, v, w) - near)


@numba.njit(inline="always")
def _locate(start: float, slope: float, side: int, cells: np.ndarray, shares: np.ndarray) -> None:
    """Along one axis: each place's cell, or -1 outside the volume; and how far into it that is."""
    last, edge = np.float64(max(0, side - 2)), np.float64(side - 1)
    for k in range(len(cells)):
        place = start + slope * np.float64(np.int32(k))
        within = min(max(place, 0.0), edge)
        cell = min(np.floor(within), last)
        shares[k] = within - cell
        cells[k] = np.int32(cell if (place >= -0.5) & (place < edge + 0.5) else -1.0)


@numba.njit(inline="always")
def _bilinear(
    flat: np.ndarray, at: np.uint64, dy: np.uint64, dz: np.uint64, v: np.float32, w: np.float32
) -> np.float32:
    low = flat[at] + w * (flat[at + dz] - flat[at])
    high = flat[at + dy] + w * (flat[at + dy + dz] - flat[at + dy])
    return low + v * (high - low)
