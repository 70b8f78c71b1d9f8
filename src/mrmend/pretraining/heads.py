"""The still heads that everything is trained on, each with its brain mask."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mrmend.core.filters import box, pool, steps_of
from mrmend.core.geometry import Spacing, band_limited, contiguous
from mrmend.core.head import BRAIN_PERCENTILE
from mrmend.scans.formats import stem
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.reader import read_input
from mrmend.scans.volume import Volume

_LEVELS = 100  # The integer that bright brain tissue is stored as.
_FINEST_MM, _AIR_MM = 0.85, 6.0  # Finer voxels are merged; air further from the head is dropped.
_COARSE_MM, _STEM_MM2, _BRAIN_HEIGHT_MM, _HEAD_HEIGHT_MM = 1.5, 2000, 142, 205


def prepare(scan: Path, folder: Path) -> None:
    """Write the head, cropped and in RAS order, and BET's mask of it."""
    from scipy import ndimage

    from mrmend.brainmask.strip import strip
    from mrmend.core.head import head_mask, lowest_plane

    ras = read_input(scan).to_ras()
    sizes = np.array(ras.spacing)
    shape = np.round(ras.voxels.shape * np.where(sizes < _FINEST_MM, sizes / 0.9, 1)).astype(int)
    affine = np.diag([*(sizes * ras.voxels.shape / shape), 1])
    head = Volume(band_limited(contiguous(ras.voxels), shape.tolist()).clip(min=0), affine)
    brain = strip(head).voxels
    # At 2 mm, BET leaks into a long neck. Each further pass starts higher than the one before.
    for _ in range(0 if max(head.spacing) < _COARSE_MM else 2):
        near = ndimage.maximum_filter(brain, [2 * n + 1 for n in steps_of(head.spacing, _AIR_MM)])
        top = np.flatnonzero(brain.any((0, 1)))[-1]
        lowest = max(0, top - round(_BRAIN_HEIGHT_MM / head.spacing[2]))
        brain = strip(Volume(head.voxels * near, affine), lowest=lowest).voxels
    voxels = head.voxels * _LEVELS / np.percentile(head.voxels[brain], BRAIN_PERCENTILE)
    near = head_mask(np.minimum(voxels, _LEVELS), head.spacing)
    near = ndimage.maximum_filter(near, [2 * n + 1 for n in steps_of(head.spacing, _AIR_MM)])
    near[:, :, : lowest_plane(near, head.spacing[2], _HEAD_HEIGHT_MM)] = False
    (kept,) = ndimage.find_objects(near.astype(np.uint8))
    path = folder / f"{stem(scan.name)}.nii"
    write_volume(path, Volume((voxels * near)[kept].round().clip(0, 255).astype(np.uint8), affine))
    write_volume(_mask_of(path), Volume(brain[kept], affine))


def heads_in(folder: Path) -> list[Path]:
    """What `prepare` has written there."""
    return sorted(path for path in folder.glob("*.nii") if _mask_of(path).exists())


@dataclass
class Head:
    """`volume` has bright brain tissue at 1."""

    volume: Tensor
    brain: Tensor
    spacing: Spacing

    @classmethod
    def read(cls, path: Path, device: torch.device) -> Head:
        scan, mask = read_volume(path), read_volume(_mask_of(path))
        volume, brain = (torch.from_numpy(contiguous(v.voxels)).to(device) for v in (scan, mask))
        return cls(volume / _LEVELS, brain, scan.spacing)

    @property
    def is_fine(self) -> bool:
        return max(self.spacing) < _COARSE_MM

    @cached_property
    def dense(self) -> Tensor:
        """On a grid twice as fine, where trilinear sampling hardly blurs it."""
        return band_limited(self.volume, [2 * side for side in self.volume.shape]).half()

    @cached_property
    def coarse(self) -> Tensor:
        """`[2, x, y, z]`: the head and its mask at about 2 mm, smoothed for sampling at 4 mm."""
        both = pool(torch.stack([self.volume, self.brain]), steps_of(self.spacing, 2.0))
        return torch.lerp(both, box(both), 0.6)

    @cached_property
    def centre(self) -> np.ndarray:
        """Of the brain, in mm from the middle of the volume."""
        middle = self.brain.nonzero().float().mean(0).cpu().numpy()
        return (middle - (np.array(self.volume.shape) - 1) / 2) * self.spacing

    @cached_property
    def noise(self) -> float:
        """Its own σ: the spread about the local mean, in the calmest blocks of white matter."""
        blocks = [4 if self.is_fine else 3] * 3
        white = (pool(self.volume, blocks) > 0.7) & (pool(self.brain, blocks) == 1)
        spreads = pool((self.volume - box(self.volume)).square_(), blocks)[white].sqrt_()
        return 1.2 * float(spreads.quantile(0.1))

    @cached_property
    def is_whole(self) -> bool:
        """Whether the field of view cuts off less of the brain than its stem."""
        return float(self.brain[:, :, 0].sum()) * self.spacing[0] * self.spacing[1] < _STEM_MM2


def _mask_of(path: Path) -> Path:
    return path.with_name(f"{path.stem}_brain.nii")
