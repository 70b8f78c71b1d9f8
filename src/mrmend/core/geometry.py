"""Voxel grids, and linear maps along one axis of a volume."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Spacing = tuple[float, float, float]

CUBE_MM = 256  # The protocol's field of view.
_BAND_ROWS = 32  # Rows of a matrix that are multiplied at once; set by hand.


def centred_affine(shape: tuple[int, ...], spacing: Spacing) -> np.ndarray:
    """The RAS affine that has the world's origin in the middle of the volume."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -np.array(spacing) * (np.array(shape) - 1) / 2
    return affine


def contiguous(voxels: np.ndarray) -> np.ndarray:
    """`np.ascontiguousarray` for a volume. It turns one plane at a time, within the cache."""
    along_rows = int(np.abs(voxels.strides).argmin())
    if along_rows == 2:
        return np.ascontiguousarray(voxels)
    result, across = np.empty(voxels.shape, voxels.dtype), 1 - along_rows
    for source, target in zip(voxels.swapaxes(0, across), result.swapaxes(0, across), strict=True):
        target[:] = source.copy(order="K")
    return result


def apply_along[Array: Any](matrix: np.ndarray, volume: Array, axis: int) -> Array:
    """Multiply every line of `volume` along `axis` by `matrix`, which is `[new, old]`.

    `volume` is a NumPy array, or a tensor on any device. Blocks of rows are multiplied by their
    non-zero columns alone, so a banded matrix costs a fraction of a dense one.
    """
    shape = [len(matrix) if index == axis else size for index, size in enumerate(volume.shape)]
    if isinstance(volume, np.ndarray):
        weights, result = matrix.astype(volume.dtype), np.empty(shape, volume.dtype)
    else:
        weights, result = volume.new_tensor(np.ascontiguousarray(matrix)), volume.new_empty(shape)
    out: Any
    if last := axis == volume.ndim - 1:
        lines, out = volume.reshape(-1, volume.shape[axis]), result.reshape(-1, shape[axis])
    else:
        lead = math.prod(shape[:axis])
        batch = [lead] * (lead > 1)  # Torch is far slower with a batch of one.
        lines = volume.reshape(*batch, volume.shape[axis], -1)
        out = result.reshape(*batch, shape[axis], -1)
    if matrix[:_BAND_ROWS].any(axis=0).all():  # It is not banded.
        return (lines @ weights.T if last else weights @ lines).reshape(shape)
    for start in range(0, len(matrix), _BAND_ROWS):
        rows = slice(start, start + _BAND_ROWS)
        used = np.flatnonzero(matrix[rows].any(axis=0))
        band = slice(int(used[0]), int(used[-1]) + 1) if used.size else slice(0, 1)
        block = weights[rows, band]
        if last:
            out[:, rows] = lines[:, band] @ block.T
        else:
            out[..., rows, :] = block @ lines[..., band, :]
    return result  # type: ignore[return-value]


def filter_matrix(response: np.ndarray) -> np.ndarray:
    """The matrix of x -> Re(ifft(response * fft(x))), for a `response` with DC in the middle."""
    kernel = np.fft.ifft(np.fft.ifftshift(response)).real
    index = np.arange(len(response))
    return kernel[index[:, None] - index]


def interpolation_matrix(positions: np.ndarray, size: int, stretch: float = 1.0) -> np.ndarray:
    """Weights that sample a line of `size` voxels at `positions`, and give 0 outside it.

    The kernel is Keys' cubic. A `stretch` above 1 widens it, which anti-aliases a coarser grid.
    """
    distance = np.abs(positions[:, None] - np.arange(size)) / stretch
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    weights = np.where(distance < 1, near, np.where(distance < 2, far, 0.0))
    inside = ((positions >= -0.5) & (positions <= size - 0.5))[:, None]
    total = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, total, out=np.zeros_like(weights), where=inside)


def band_limited[Array: Any](volume: Array, shape: Sequence[int]) -> Array:
    """The same field of view on another grid, by cutting or padding its cosine series.

    That neither blurs nor aliases, and is what a scanner gives with another matrix.
    """
    for axis in np.argsort(np.divide(shape, volume.shape), kind="stable").tolist():
        old, new = volume.shape[axis], shape[axis]
        if old != new:
            orders = np.arange(min(old, new))
            source, target = (
                np.cos(np.pi * np.outer(np.arange(n) + 0.5, orders) / n) for n in (old, new)
            )
            volume = apply_along(target * np.where(orders, 2, 1) @ source.T / old, volume, axis)
    return volume
