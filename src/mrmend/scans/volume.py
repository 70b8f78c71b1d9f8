"""A 3D image with its place in the world."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from nibabel import affines, orientations

from mrmend.core.geometry import Spacing

_RAS = orientations.axcodes2ornt("RAS")


@dataclass(frozen=True)
class Volume:
    """`voxels` is `[i, j, k]`, and `affine` maps those indices to RAS millimetres.

    A scan that was read from NIfTI or DICOM has the `header` fields that describe its grid, which
    are written with any volume on that grid. One from DICOM also has its `acquisition`, in the
    words of a BIDS sidecar. `description` is that of the NIfTI header.
    """

    voxels: np.ndarray
    affine: np.ndarray
    header: dict[str, Any] = field(default_factory=dict)
    acquisition: dict[str, Any] = field(default_factory=dict)
    description: str = ""

    @property
    def spacing(self) -> Spacing:
        """The voxel sizes in mm, in the order of the array's axes."""
        x, y, z = affines.voxel_sizes(self.affine).tolist()
        return x, y, z

    def to_ras(self) -> Volume:
        """Swap and flip the axes to lie nearest to RAS. No voxel is interpolated."""
        turn = orientations.io_orientation(self.affine)
        affine = self.affine @ orientations.inv_ornt_aff(turn, self.voxels.shape)
        return Volume(orientations.apply_orientation(self.voxels, turn), affine)

    def from_ras(self, voxels: np.ndarray) -> Volume:
        """Put voxels that lie on the grid of `self.to_ras()` back on this volume's grid."""
        turn = orientations.ornt_transform(_RAS, orientations.io_orientation(self.affine))
        return replace(self, voxels=orientations.apply_orientation(voxels, turn))
