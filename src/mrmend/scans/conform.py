"""Bring a scan to the common grid: RAS, a 256 mm cube centred on the head, bright tissue at 1."""

import logging
from pathlib import Path

import numpy as np
from nibabel import affines

from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.geometry import CUBE_MM, apply_along, contiguous, interpolation_matrix
from mrmend.core.hashing import shard_of
from mrmend.core.head import coarse_head_mask, head_centre, head_mask, intensity_scale
from mrmend.scans.io import read_scan, write_volume
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

_OFFSET_SHARE = 0.05  # A background further from 0 than this share of the range is an offset.


def conform(scan: Volume, size: int) -> Volume:
    """Resample to `size`³ voxels, anti-aliased, and divide by the 99.9th percentile.

    An oblique scan stays on its own axes. Where its voxels already have the right size, they are
    copied, not interpolated.
    """
    ras = scan.to_ras()
    head, steps = coarse_head_mask(ras.voxels, ras.spacing)
    offset = _offset(ras.voxels[:: steps[0], :: steps[1], :: steps[2]], head)
    centre = head_centre(head, ras.spacing[2] * steps[2]) * steps
    strides = CUBE_MM / size / np.array(ras.spacing)
    strides[np.abs(strides - 1) < 1e-3] = 1
    starts = np.round(centre - strides * (size - 1) / 2)
    voxels = contiguous(np.asarray(ras.voxels.T, np.float32))  # NIfTI's order spares a copy.
    voxels = voxels - offset if offset else voxels
    places = [slice(None)] * 3
    for axis in np.argsort(-strides.round(3), kind="stable"):  # Shrink first: it is cheaper.
        positions = starts[axis] + strides[axis] * np.arange(size)
        weights = interpolation_matrix(positions, ras.voxels.shape[axis], max(1.0, strides[axis]))
        rows, columns = _used_rows(weights), _used_rows(weights.T)
        places[2 - axis] = rows  # The rest of the cube lies outside the scan.
        if strides[axis] == 1:
            voxels = voxels[(slice(None),) * (2 - axis) + (columns,)]
        else:
            voxels = apply_along(weights[rows], voxels, int(2 - axis))
    cube = np.zeros((size,) * 3, np.float32)
    filled = np.maximum(voxels, 0, out=cube[tuple(places)])
    filled /= intensity_scale(cube) or 1.0
    return Volume(cube.T, ras.affine @ affines.from_matvec(np.diag(strides), starts))


def _used_rows(matrix: np.ndarray) -> slice:
    indices = np.flatnonzero(matrix.any(axis=1))
    return slice(indices[0], indices[-1] + 1)


def _offset(voxels: np.ndarray, head: np.ndarray) -> np.float32:
    floor, top = np.percentile(voxels, [2, 99.9])
    background = floor if head.all() else np.median(voxels[~head])
    return np.float32(floor if abs(background) > _OFFSET_SHARE * (top - floor) else 0)


def conform_shard(
    cohort: StrPath, shard: int, shards: int, size: int, store: StrPath, manifest: StrPath
) -> None:
    """Conform one shard of the cohort, and keep each volume and its head mask in `store`."""
    records: list[Record] = []
    for scan in read_json(cohort):
        if shard_of(scan["subject"], shards) != shard:
            continue
        name = f"{scan['scan']}-{scan['key']}"
        clean, head = Path(store, f"{name}.nii"), Path(store, f"{name}_head.nii.gz")
        if not (clean.exists() and head.exists()):
            cube = conform(read_scan(scan["path"]), size)
            write_volume(head, Volume(head_mask(cube.voxels, cube.spacing), cube.affine))
            write_volume(clean, cube)
            logger.debug("Conformed %s", scan["scan"])
        identity = {key: scan[key] for key in ("subject", "scan", "split", "key")}
        records.append({**identity, "clean": str(clean), "head": str(head)})
    write_json(manifest, records)
