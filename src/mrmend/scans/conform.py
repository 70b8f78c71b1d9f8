"""Bring a scan to the common grid: RAS, a 256 mm cube centred on the head, bright tissue at 1."""

import numpy as np
from nibabel import affines

from mrmend.core.geometry import CUBE_MM, apply_along, contiguous, interpolation_matrix
from mrmend.core.head import coarse_head_mask, head_centre, intensity_scale
from mrmend.scans.intensity import protocol_offset
from mrmend.scans.volume import Volume


def conform(scan: Volume, size: int) -> Volume:
    """Resample to `size`³ voxels, anti-aliased, and divide by the 99.9th percentile.

    An oblique scan stays on its own axes. Where its voxels already have the right size, they are
    copied, not interpolated.
    """
    return conform_with_scale(scan, size)[0]


def conform_with_scale(scan: Volume, size: int) -> tuple[Volume, float]:
    """`conform`'s cube, and what it was divided by."""
    ras = scan.to_ras()
    head, steps = coarse_head_mask(ras.voxels, ras.spacing)
    offset = protocol_offset(ras.voxels[:: steps[0], :: steps[1], :: steps[2]], head)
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
    filled /= (scale := intensity_scale(cube) or 1.0)
    return Volume(cube.T, ras.affine @ affines.from_matvec(np.diag(strides), starts)), scale


def _used_rows(matrix: np.ndarray) -> slice:
    indices = np.flatnonzero(matrix.any(axis=1))
    return slice(indices[0], indices[-1] + 1)
