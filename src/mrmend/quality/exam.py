"""One scan under examination. What several measures share is worked out once, when it is needed."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mrmend.core.errors import UnusableScanError
from mrmend.core.files import Record
from mrmend.core.filters import pool, spread, steps_of
from mrmend.core.geometry import Spacing, contiguous
from mrmend.core.head import BRAIN_PERCENTILE, coarse_head_mask
from mrmend.quality import outliers, outline, tissues
from mrmend.quality.inspection import COARSEST_MM, Inspection
from mrmend.quality.motion import Ripples
from mrmend.quality.outline import Outline
from mrmend.quality.tissues import Tissues
from mrmend.runtime.devices import best_device
from mrmend.runtime.memory import check_memory
from mrmend.scans.intensity import native_range
from mrmend.scans.mark import Mark
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_pretrained

_BYTES_A_VOXEL = 50  # A head of 57 million voxels was measured to need 2.9 GB for a repair.
_LEVEL_MM = 2.0  # Voxels are merged to this size for the scale, so that noise hardly raises it.
_DARKEST = 0.05  # Of the head's brightest voxels. A "brain" that is darker gives no scale.


@dataclass(frozen=True)
class Exam:
    """`volume` is the scan in RAS order, less `offset` and over `scale`: air is 0, and bright brain
    tissue is 1. `top` is the head's 99.9th percentile on that scale.

    If no brain was found, `outline` is None, and `brain` is the whole head or the user's mask.
    `aside` marks hot voxels and wild air, which were replaced. A repaired scan has a `mark`.
    """

    volume: Tensor
    spacing: Spacing
    brain: Tensor
    outline: Outline | None
    offset: float
    scale: float
    top: float
    aside: Tensor | None
    device: torch.device
    mark: Mark | None = None
    measured: Record = field(default_factory=dict)

    @classmethod
    def of(
        cls, scan: Volume, mask: Volume | None = None, device: torch.device | None = None
    ) -> Exam:
        """`mask` is a brain mask on the scan's grid, in place of the one that is found."""
        ras, device = scan.to_ras(), device or best_device()
        check_memory(_BYTES_A_VOXEL * ras.voxels.size)
        voxels = torch.from_numpy(contiguous(ras.voxels).astype(np.float32))
        aside = outliers.replace_hot_voxels(voxels)
        offset, top = native_range(voxels.numpy(), pool(voxels, [8] * 3).numpy())
        volume = voxels.sub_(offset).div_(top)
        if (air := outliers.wild_air(volume)) is not None:
            volume[air], aside = 0, air if aside is None else air | aside
        found = outline.find(volume, ras.spacing, load_pretrained("outliner", device))
        if mask is not None:
            brain = _users_mask(mask.to_ras(), ras)
        elif found:
            brain = found.brain
        else:
            head = coarse_head_mask(volume.numpy(), ras.spacing)[0]
            brain = spread(torch.from_numpy(head).float(), volume.shape) > 0.5
        x, y, z = steps = steps_of(ras.spacing, _LEVEL_MM)
        means = pool(volume, steps)
        values = means.numpy()[brain[::x, ::y, ::z][tuple(map(slice, means.shape))].numpy()]
        level = max(_DARKEST, float(np.percentile(values, BRAIN_PERCENTILE))) if values.size else 1
        scales = (offset, top * level, 1 / level)
        mark = Mark.read(scan.description)
        return cls(volume.div_(level), ras.spacing, brain, found, *scales, aside, device, mark)

    def after(self, volume: Tensor, mark: Mark) -> Exam:
        """The same head, once a repair has made it this volume."""
        return replace(self, volume=volume, mark=mark, measured={})

    @cached_property
    def inspection(self) -> Inspection | None:
        """None if there is no brain, or if its voxels are too large for the inspector."""
        if not self.outline or sorted(self.spacing)[1] > COARSEST_MM:
            return None
        return Inspection(
            self.volume, self.spacing, self.brain, load_pretrained("inspector", self.device)
        )

    @cached_property
    def ripples(self) -> Ripples | None:
        return Ripples(self.inspection) if self.inspection else None

    @cached_property
    def tissues(self) -> Tissues | None:
        return tissues.fit(self.volume, self.spacing, self.brain) if self.outline else None


def _users_mask(mask: Volume, ras: Volume) -> Tensor:
    if mask.voxels.shape != ras.voxels.shape or not np.allclose(mask.affine, ras.affine, atol=0.01):
        raise UnusableScanError("its mask is not on its grid")
    brain = torch.from_numpy(contiguous(mask.voxels >= min(0.5, mask.voxels.max() / 2)))
    if brain.all() or not mask.voxels.max() > 0:
        raise UnusableScanError("its mask is empty, or covers everything")
    return brain
