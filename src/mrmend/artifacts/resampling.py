"""Trilinear resampling under an affine map, with ITK's treatment of the border."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch.nn import functional

_VOXELS_FOR_THREADS = 2**19


def resample(
    volume: torch.Tensor,
    voxel_map: np.ndarray,
    background: float,
    shape: tuple[int, ...] | None = None,
) -> torch.Tensor:
    """Sample `volume` at `voxel_map @ index`, on its own grid or one of `shape`.

    Beyond half a voxel outside the volume, the result is `background`.
    """
    if volume.device.type != "cpu":
        return resample_with_torch(volume, voxel_map, background, shape)
    # On a CPU, grid_sample takes several times as long as this loop.
    result = volume.new_empty(shape or volume.shape)
    source, target, threads = volume.numpy(), result.numpy(), torch.get_num_threads()
    if result.numel() < _VOXELS_FOR_THREADS:
        _fill_planes(source, voxel_map, background, target, 0, 1)
        return result
    with ThreadPoolExecutor(threads) as pool:
        for job in [
            pool.submit(_fill_planes, source, voxel_map, background, target, first, threads)
            for first in range(threads)
        ]:
            job.result()
    return result


def resample_with_torch(
    volume: torch.Tensor,
    voxel_map: np.ndarray,
    background: float,
    shape: tuple[int, ...] | None = None,
) -> torch.Tensor:
    sizes = np.array(volume.shape)
    to_unit = np.column_stack([np.diag(2 / sizes), 1 / sizes - 1])
    columns = volume.new_tensor((to_unit @ voxel_map)[::-1].T.copy())
    i, j, k = (torch.arange(n, device=volume.device)[:, None] for n in shape or volume.shape)
    plane = (j * columns[1])[:, None] + k * columns[2] + columns[3]
    grid = (i * columns[0])[:, None, None] + plane
    values = functional.grid_sample(
        volume[None, None], grid[None], padding_mode="border", align_corners=False
    )
    return values[0, 0].masked_fill_(grid.abs().amax(dim=-1) > 1, background)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _fill_planes(
    source: np.ndarray, m: np.ndarray, background: float, target: np.ndarray, first: int, step: int
) -> None:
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
