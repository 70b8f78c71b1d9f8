"""The two networks of `mrmend check`. The constants were set by hand. Weights need them."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn

from mrmend.core.filters import box, pool, spread
from mrmend.networks.cells import MULTIPLE, CellUNet

OUTLINES = ("brain", "missing", "folded")
# What the inspector estimates, each as log(hypot(value, floor) / unit): two RMS errors as shares of
# bright brain tissue; then, for each axis, a blur's σ and the slices' thickness, in mm.
ESTIMATES = {
    "motion": slice(0, 1),
    "noise": slice(1, 2),
    "blur": slice(2, 5),
    "slices": slice(5, 8),
}
FLOORS = (0.004, 0.004, *[0.35] * 3, *[0.0] * 3)
UNITS = (0.015, 0.03, *[0.5] * 3, *[1.2] * 3)
TILE = 48
_ERROR_UNIT, _LEAST_FILL = 0.03, 0.1  # Tiles with less brain than this are skipped.


class Outliner(nn.Module):
    """Finds a head's brain, the brain that was cut off, and tissue that has wrapped."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.body = CellUNet(1, len(OUTLINES), widths)

    def forward(self, cubes: Tensor) -> Tensor:
        """Cubes `[batch, 64, 64, 64]` of any scale, to logits `[batch, 3, 64, 64, 64]`."""
        cubes = cubes.clamp(min=0)
        level = cubes.pow(1.5).sum((1, 2, 3), True) / (cubes.sqrt().sum((1, 2, 3), True) + 1e-9)
        return 4 * self.body((cubes / (level + 1e-9)).sqrt().mul(2)[:, None]) - 3


class Inspector(nn.Module):
    """Looks at the brain alone, at 1 mm, so that nothing depends on air, scalp or face.

    It is trained on cubes of `TILE` voxels, and so it sees a whole brain in such cubes too.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.body = CellUNet(3, 1, widths)
        self.evidence = nn.Sequential(nn.Conv3d(widths[-1], 96, 1), nn.ReLU())
        self.verdict = nn.Sequential(nn.Linear(96, 96), nn.SiLU(), nn.Linear(96, len(UNITS)))

    def inputs(self, volumes: Tensor, brains: Tensor) -> Tensor:
        """From `[batch, x, y, z]` and its masks: the brain, and its detail at two scales."""
        detail = (volumes - box(volumes)).mul_(20).asinh_()
        total, count = box(pool(torch.stack([volumes * brains, brains]), [2] * 3), 2)
        around = spread(total / (count + 1e-3), volumes.shape[1:])
        inputs = torch.stack([volumes, detail, (volumes - around).mul_(15).asinh_()], 1)
        return inputs.mul_(brains[:, None])

    def forward(
        self, inputs: Tensor, brains: Tensor, whole: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        """`ESTIMATES`, `[batch, 8]`, and the features. For one `whole` brain, `[1, 8]`."""
        levels, axes = self.body.encode(inputs), (0, 2, 3, 4)[not whole :]
        weights = pool(brains, [MULTIPLE] * 3)[:, None].square()
        evidence = (self.evidence(levels[-1]) * weights).sum(axes, keepdim=True)
        means = evidence.float() / (weights.sum(axes, keepdim=True) + 1e-3)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.verdict(means.flatten(1).add(0.02).log().add(1.5)), levels

    def estimates(self, inputs: Tensor, brain: Tensor) -> Tensor:
        """`[8]`, for one brain, `[3, x, y, z]` and `[x, y, z]`, whose sides are whole tiles."""
        sides = dict.fromkeys("ijk", TILE)
        masks = rearrange(brain, "(x i) (y j) (z k) -> (x y z) i j k", **sides)
        tiles = rearrange(inputs, "c (x i) (y j) (z k) -> (x y z) c i j k", **sides)
        filled = masks.mean((1, 2, 3))
        used = filled >= _LEAST_FILL * filled.max()
        return self(tiles[used], masks[used], whole=True)[0][0]

    def motion_error(self, levels: list[Tensor]) -> Tensor:
        """`[batch, x, y, z]`: what motion has added to each voxel, as far as can be told."""
        return _ERROR_UNIT * self.body.decode(levels)[0][:, 0]
