"""A whole head at a glance: its centre, and a copy of it in a cube of 64³ voxels."""

import numpy as np
from nibabel import affines
from torch import Tensor

from mrmend.artifacts.resampling import resample
from mrmend.core.filters import pool, steps_of
from mrmend.core.geometry import CUBE_MM, Spacing
from mrmend.core.head import head_centre, head_mask

SIDE = 64  # In voxels: 4 mm is enough for a smooth field.
VOXEL_MM = CUBE_MM / SIDE


class Thumbnail:
    """`centre` is in the volume's voxels. The volume's axes must be RAS."""

    def __init__(self, volume: Tensor, spacing: Spacing) -> None:
        self.spacing = np.array(spacing)
        self.steps = np.minimum(steps_of(spacing, VOXEL_MM), np.array(volume.shape) // 4)
        self.small = pool(volume, self.steps.tolist()).contiguous()
        sizes = tuple(2 * self.steps * self.spacing)
        # The root keeps the dark side of a strongly shaded head above the mask's threshold.
        rough = pool(self.small, [2] * 3).clamp(min=0).pow(0.7).cpu().numpy()
        self.centre = (head_centre(head_mask(rough, sizes), sizes[2]) + 0.5) * 2 * self.steps - 0.5

    def cube(self, pose: np.ndarray | None = None) -> Tensor:
        """The head, in the middle of the cube. `pose`, 4×4 and in mm, moves it from there."""
        to_mm = affines.from_matvec(VOXEL_MM * np.eye(3), [-VOXEL_MM * (SIDE - 1) / 2] * 3)
        to_small = affines.from_matvec(
            np.diag(1 / (self.steps * self.spacing)), (self.centre + 0.5) / self.steps - 0.5
        )
        voxel_map = to_small @ (np.eye(4) if pose is None else pose) @ to_mm
        return resample(self.small, voxel_map, 0.0, (SIDE,) * 3)

    def coordinates(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Where each plane of the volume lies in the cube, which runs from -1 to 1."""
        scales = self.spacing / (VOXEL_MM * (SIDE - 1) / 2)
        return [(np.arange(n) - c) * s for n, c, s in zip(shape, self.centre, scales, strict=True)]
