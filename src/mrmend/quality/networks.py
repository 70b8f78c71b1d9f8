"""The two networks of `mrmend check`. The constants were set by hand. Weights need them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.networks.cells import CellUNet

OUTLINES = ("brain", "missing", "folded")
# What the inspector estimates, each as log(hypot(value, floor) / unit): two RMS errors, as shares
# of bright brain tissue; a blur's σ; and the slices' thickness. Those two are in mm.
ESTIMATES = ("motion", "noise", "blur", "slices")
FLOORS, UNITS = (0.004, 0.004, 0.35, 0.0), (0.015, 0.03, 0.5, 1.2)
STRIDE = 8  # The inspector's, in all.
_AROUND = 7  # The side of the square whose mean is taken from a pixel.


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
    """Looks at slices of the brain alone, at 1 mm, so that nothing depends on air, scalp or face.

    Motion, blur and thickness are those along a slice's first axis.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        layers = _layer(2, widths[0], 5, 1)
        for fine, coarse in pairwise(widths):
            layers += _layer(fine, coarse, 3, 2) + _layer(coarse, coarse, 3, 1)
        self.features = nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.verdict = nn.Sequential(
            nn.Linear(widths[-1], widths[-1]), nn.SiLU(), nn.Linear(widths[-1], len(ESTIMATES))
        )

    def forward(self, slices: Tensor, brains: Tensor) -> Tensor:
        """From `[batch, u, v]` and its masks, to the `ESTIMATES`, `[batch, 4]`."""
        both = torch.stack([slices * brains, brains], 1)
        padded = functional.pad(both, [_AROUND // 2] * 4)  # avg_pool2d takes 7 times as long.
        sums = padded.unfold(2, _AROUND, 1).sum(4).unfold(3, _AROUND, 1).sum(4)
        total, count = (sums / _AROUND**2).unbind(1)
        detail = (slices - total / (count + 1e-3)).mul_(20).asinh_().mul_(brains)
        features = self.features(torch.stack([both[:, 0], detail], -1).movedim(-1, 1)).float()
        weights = functional.avg_pool2d(brains[:, None], STRIDE)
        return self.verdict((features * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1e-3)).float()


def _layer(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
