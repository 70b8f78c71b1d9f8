"""The two networks of `mrmend check`. The constants were set by hand. Weights need them."""

import torch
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
_ERROR_UNIT = 0.03


class Outliner(nn.Module):
    """Finds a head's brain, the brain that was cut off, and tissue that has wrapped."""

    def __init__(self) -> None:
        super().__init__()
        self.body = CellUNet(1, len(OUTLINES), (32, 48, 48, 48))

    def forward(self, cubes: Tensor) -> Tensor:
        """Cubes `[batch, 64, 64, 64]` of any scale, to logits `[batch, 3, 64, 64, 64]`."""
        cubes = cubes.clamp(min=0)
        level = cubes.pow(1.5).sum((1, 2, 3), True) / (cubes.sqrt().sum((1, 2, 3), True) + 1e-9)
        return 4 * self.body((cubes / (level + 1e-9)).sqrt().mul(2)[:, None]) - 3


class Inspector(nn.Module):
    """Looks at the brain alone, at 1 mm, so that nothing depends on air, scalp or face."""

    def __init__(self) -> None:
        super().__init__()
        self.body = CellUNet(3, 1, (24, 48, 64), depth=2)
        self.local = nn.Conv3d(64, 2, 1)
        self.evidence = nn.Sequential(nn.Conv3d(64, 128, 1), nn.ReLU())
        self.verdict = nn.Sequential(nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, len(UNITS)))

    def forward(self, volumes: Tensor, brains: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From `[batch, x, y, z]` and its masks, to `ESTIMATES` `[batch, 8]` and the features."""
        detail = (volumes - box(volumes)).mul_(20).asinh_()
        around = spread(box(pool(volumes * brains, [2] * 3), 2), volumes.shape[1:])
        around /= spread(box(pool(brains, [2] * 3), 2), volumes.shape[1:]).add_(1e-3)
        inputs = torch.stack([volumes, detail, (volumes - around).mul_(15).asinh_()], 1)
        levels = self.body.encode(inputs.mul_(brains[:, None]))
        weights = pool(brains, [MULTIPLE] * 3)[:, None].square()
        evidence = (self.evidence(levels[-1]) * weights).sum((2, 3, 4))
        with torch.autocast(volumes.device.type, enabled=False):
            return self.verdict(evidence.float() / (weights.sum((2, 3, 4)) + 1e-3)), levels

    def motion_error(self, levels: list[Tensor]) -> Tensor:
        """`[batch, x, y, z]`: what motion has added to each voxel, as far as can be told."""
        return _ERROR_UNIT * self.body.decode(levels)[0][:, 0]


class Detectors(nn.Module):
    """Both networks, which train together and share one file."""

    def __init__(self) -> None:
        super().__init__()
        self.outliner, self.inspector = Outliner(), Inspector()
