"""Trilinear resampling under an affine map, with ITK's treatment of the border."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch.nn import functional

_VOXELS_FOR_THREADS = 2**19  # Set by hand: below this, starting threads costs more than it saves.


def resample(
    volume: torch.Tensor,
    voxel_map: np.ndarray,
    background: float,
    shape: tuple[int, ...] | None = None,
) -> torch.Tensor:
    """Sample `volume` at `voxel_map @ index`, on its own grid or one of `shape`.

    Beyond half a voxel outside the volume, the result is `background`.
    """
    if shape or volume.device.type != "cpu":  # A thumbnail is not worth loading the loop for.
        return resample_with_torch(volume, voxel_map, background, shape)
    # On a CPU, grid_sample takes several times as long as this loop.
    from mrmend.artifacts.trilinear import fill_planes

    result = torch.empty_like(volume)
    source, target, threads = volume.numpy(), result.numpy(), torch.get_num_threads()
    if result.numel() < _VOXELS_FOR_THREADS:
        fill_planes(source, voxel_map, background, target, 0, 1)
        return result
    with ThreadPoolExecutor(threads) as pool:
        for job in [
            pool.submit(fill_planes, source, voxel_map, background, target, first, threads)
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
    """`resample`, on any device, by `grid_sample`."""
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
