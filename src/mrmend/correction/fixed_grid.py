"""Weights of the workflow know one voxel size, and all but Mend's know one grid."""

import numpy as np
import torch
from torch import Tensor, nn

from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing
from mrmend.core.head import coarse_head_mask, head_centre
from mrmend.scans.volume import Volume
from mrmend.training.weights import NORMALISATIONS

_TOLERANCE = 0.05  # Set by hand: the share by which voxel sizes may differ.


def check_fit(about: Record, ras: Volume, any_grid: bool) -> None:
    """Refuse a scan that the weights were not trained for. A scan is never resampled to suit."""
    if about["normalisation"] not in NORMALISATIONS:
        raise MrmendError(f"The weights have an unknown normalisation, {about['normalisation']}.")
    voxel_mm, grid = about["voxel_mm"], about["grid"]
    if voxel_mm and not np.allclose(ras.spacing, voxel_mm, rtol=_TOLERANCE):
        raise UnusableScanError(
            f"its voxel size is {_sizes(ras.spacing)} mm, but the weights were trained on "
            f"{_sizes(voxel_mm)} mm (leave out --model to use weights that take any size)"
        )
    if not any_grid and (np.array(ras.voxels.shape) > grid).any():
        raise UnusableScanError(
            f"its grid of {_sizes(ras.voxels.shape)} voxels does not fit into the weights' grid "
            f"of {_sizes(grid)}"
        )


@torch.no_grad()
def predict(network: nn.Module, about: Record, volume: Tensor, spacing: Spacing) -> Tensor:
    """Pad the volume to the weights' grid, with the head as near its middle as the grid allows."""
    head, steps = coarse_head_mask(volume.numpy(), spacing)
    centre, grid = head_centre(head, spacing[2] * steps[2]) * steps, np.array(about["grid"])
    starts = np.round((grid - 1) / 2 - centre).clip(0, grid - volume.shape).astype(int)
    inside = tuple(slice(a, a + n) for a, n in zip(starts, volume.shape, strict=True))
    cube = volume.new_zeros(about["grid"])
    cube[inside] = volume
    cube = cube[None, None].to(next(network.parameters()).device)
    result = network(cube)[0, 0][inside].float().cpu().contiguous()
    if not result.isfinite().all():
        raise UnusableScanError("the model gave NaN or infinite voxels for it")
    return result


def _sizes(values: tuple[float, ...]) -> str:
    return "×".join(f"{value:.3g}" for value in values)
