"""The compiled loop of `resampling`. It is a module apart because numba takes 0.4 s to load."""

import numba
import numpy as np


@numba.njit(cache=True, fastmath=True, nogil=True)
def fill_planes(
    source: np.ndarray, m: np.ndarray, background: float, target: np.ndarray, first: int, step: int
) -> None:
    """Resample every n-th plane of the target, so that n threads can share the work."""
    nx, ny, nz = source.shape
    flat = source.ravel()
    for i in range(first, target.shape[0], step):
        for j in range(target.shape[1]):
            x0 = m[0, 0] * i + m[0, 1] * j + m[0, 3]
            y0 = m[1, 0] * i + m[1, 1] * j + m[1, 3]
            z0 = m[2, 0] * i + m[2, 1] * j + m[2, 3]
            for k in range(target.shape[2]):
                x, y, z = x0 + m[0, 2] * k, y0 + m[1, 2] * k, z0 + m[2, 2] * k
                if not (-0.5 <= x < nx - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= z < nz - 0.5):
                    target[i, j, k] = background
                    continue
                x, y, z = max(x, 0.0), max(y, 0.0), max(z, 0.0)
                a, b, c = int(x), int(y), int(z)
                u, v, w = np.float32(x - a), np.float32(y - b), np.float32(z - c)
                # Unsigned offsets spare numba its check for negative indices.
                at = np.uint64((a * ny + b) * nz + c)
                dx = np.uint64(ny * nz if a < nx - 1 else 0)
                dy = np.uint64(nz if b < ny - 1 else 0)
                dz = np.uint64(1 if c < nz - 1 else 0)
                near = _bilinear(flat, at, dy, dz, v, w)
                target[i, j, k] = near + u * (_bilinear(flat, at + dx, dy, dz, v, w) - near)


@numba.njit(inline="always")
def _bilinear(
    flat: np.ndarray, at: np.uint64, dy: np.uint64, dz: np.uint64, v: np.float32, w: np.float32
) -> np.float32:
    low = flat[at] + w * (flat[at + dz] - flat[at])
    high = flat[at + dy] + w * (flat[at + dy + dz] - flat[at + dy])
    return low + v * (high - low)
