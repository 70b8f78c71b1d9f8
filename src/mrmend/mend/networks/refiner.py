"""The network for what has no inverse. It is conditioned on the kind and size of the damage.

The constants were set by hand. Stored weights depend on them.
"""

import math
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from mrmend.core.filters import box
from mrmend.mend.networks.backbone import Backbone
from mrmend.networks.cells import to_cells, to_voxels
from mrmend.networks.tiling import in_tiles

# Gaussian noise; Rician noise; then, along the last axis: missing planes, a missing upper band of
# k-space, and the ringing of many small moves.
TASKS = ("noise", "rician", "planes", "band", "ringing")
_CONDITION_WIDTH = 32


class Task(NamedTuple):
    """`error` is the expected RMS error of the input. It scales the input and the correction."""

    name: str
    error: float
    voxel_mm: float

    def code(self) -> list[float]:
        """The network's condition: the task, one-hot; its strength; and the voxel size."""
        own = [float(self.name == name) for name in TASKS]
        strength = math.log(min(max(self.error, 0.002), 0.4) / 0.04) / 2
        size = math.log2(min(max(self.voxel_mm, 0.7), 4.0)) - 0.5
        return [*own, *(strength * flag for flag in own), size]


class Refiner(nn.Module):
    """A U-Net on cells of 2³ voxels. For each voxel it gives a share of smoothing, and a residual.

    It starts as the identity. `task_counts` counts the patches of each task that it has trained on.
    `restore` runs in `precision`, if that is set.
    """

    task_counts: Tensor
    precision: torch.dtype | None = None

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conditioning = nn.Sequential(
            nn.Linear(2 * len(TASKS) + 1, _CONDITION_WIDTH), nn.SiLU()
        )
        self.stem = nn.Conv3d(16, width, 3, padding=1)
        self.gaps = nn.Conv3d(2, width, (1, 1, 3), padding=(0, 0, 1))
        self.body = Backbone((width, 2 * width, 3 * width), _CONDITION_WIDTH)
        self.head = nn.Conv3d(width, 16, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("task_counts", torch.zeros(len(TASKS)))
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, volumes: Tensor, tasks: list[Task], gaps: Tensor) -> Tensor:
        """`volumes` is `[batch, 1, x, y, z]`, with sides that are multiples of 8.

        `gaps` is `[batch, z]`: each plane's distance from a measured one, or zeros.
        """
        error = volumes.new_tensor([task.error for task in tasks]).view(-1, 1, 1, 1, 1)
        detail = volumes - box(volumes)
        inputs = [volumes * (4 / (1 + 6 * error)), detail / (error + 0.02)]
        features = self.stem(to_cells(torch.cat(inputs, 1)))
        features = features + self.gaps(rearrange(gaps, "b (z k) -> b k 1 1 z", k=2)).to(
            features.dtype
        )
        condition = self.conditioning(volumes.new_tensor([task.code() for task in tasks]))
        share, residual = to_voxels(self.head(self.body(features, condition))).chunk(2, 1)
        return torch.addcmul(volumes, residual, error).addcmul_(share, detail, value=-1)

    def is_trained_for(self, task: str) -> bool:
        """Whether any training patch was of this task."""
        return bool(self.task_counts[TASKS.index(task)] > 0)

    def restore(self, volume: Tensor, task: Task, gaps: Tensor | None = None) -> Tensor:
        """Refine a volume of any size, in tiles whose overlap hides their borders."""
        gaps = volume.new_zeros(volume.shape[2]) if gaps is None else gaps
        device = self.task_counts.device

        def refine(tile: Tensor, place: tuple[slice, ...]) -> Tensor:
            own = gaps[place[2]]
            own = functional.pad(own, (0, tile.shape[2] - len(own)))
            return self(tile[None, None].to(device), [task], own[None].to(device))[0, 0]

        with torch.autocast(device.type, self.precision, enabled=self.precision is not None):
            return in_tiles(volume, refine)
