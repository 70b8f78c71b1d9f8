"""Scans in memory, in the forms that Python users have them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np
import torch

from mrmend.core.errors import MrmendError
from mrmend.core.geometry import centred_affine
from mrmend.scans.io import checked_shape, usable
from mrmend.scans.volume import Volume


def as_volume(
    image: Any, spacing: Sequence[float] | None
) -> tuple[Volume, Callable[[Volume], Any]]:
    """The scan, and a function that gives a volume on its grid the form of `image`.

    That is a `Volume`, a nibabel image, or an array or tensor in RAS order with its `spacing`.
    """
    if isinstance(image, Volume):
        return image, lambda volume: volume
    if isinstance(image, nibabel.spatialimages.SpatialImage):
        voxels = np.asarray(image.dataobj).astype(np.float32)
        scan = _checked(voxels, image.affine)
        if isinstance(image.header, nibabel.AnalyzeHeader):
            scan = replace(scan, description=image.header["descrip"].item().decode("latin-1"))
        return scan, lambda volume: _like(image, volume)
    sizes = np.array(spacing if spacing is not None else [], float)
    if sizes.shape != (3,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise MrmendError("An array needs `spacing`: its three voxel sizes, in mm.")
    is_tensor = isinstance(image, torch.Tensor)
    voxels = np.array(image.detach().float().cpu().numpy() if is_tensor else image, np.float32)

    def back(volume: Volume) -> Any:
        result = np.ascontiguousarray(volume.voxels).reshape(voxels.shape)
        return torch.from_numpy(result).to(image.device) if is_tensor else result

    return _checked(voxels, centred_affine(checked_shape(voxels.shape), tuple(sizes))), back


def mask_for(scan: Volume, mask: Any) -> Volume | None:
    """A mask of any of those forms. An array lies on the scan's grid."""
    if mask is None or isinstance(mask, Volume):
        return mask
    if isinstance(mask, nibabel.spatialimages.SpatialImage):
        return Volume(np.asarray(mask.dataobj, np.float32).squeeze(), mask.affine)
    return Volume(torch.as_tensor(mask).float().cpu().numpy().squeeze(), scan.affine)


def _checked(voxels: np.ndarray, affine: np.ndarray) -> Volume:
    return usable(Volume(voxels.reshape(checked_shape(voxels.shape)), affine), "The scan")


def _like(image: Any, volume: Volume) -> Any:
    result = type(image)(volume.voxels.reshape(image.shape), image.affine, image.header)
    result.set_data_dtype(np.float32)
    if isinstance(result.header, nibabel.AnalyzeHeader):
        result.header["descrip"] = volume.description.encode("latin-1")
    return result
