"""Estimate the error that motion has left in a scan, in stages that share the planes of k-space.

Motion spoils whole planes of k-space. No patch can tell which, but the errors that are estimated in
all patches together can. So after each stage, the estimate's power in each plane sets a gain for
that plane. Filtering by those gains drops what was guessed in planes that can be trusted, and
carries what was seen in flat tissue along each line, into tissue that hides it.

The constants were set by hand. Weights need them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mrmend.core.filters import box
from mrmend.networks.cells import CellUNet

PLANES = 256  # The longest line, in voxels of 1 mm.
_UNIT = 0.05  # A usual error, as a share of bright brain tissue.
_DETAIL = 8.0  # Brings a scan's finest detail to a spread of about 1.


class Estimate(NamedTuple):
    """`errors` has motion's error after each stage. `noise` is the scan's own.

    That is never removed. Having to tell it from the anatomy teaches the network what anatomy is.
    """

    errors: list[Tensor]
    noise: Tensor


class Steadier(nn.Module):
    """Works at 1 mm, with bright brain tissue at 1 and the phase-encoding axis last."""

    def __init__(self, widths: Sequence[int], stages: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            CellUNet(4 if number else 2, 3, widths, flat=True) for number in range(stages)
        )
        self.filters = nn.ModuleList(PlaneFilter() for _ in range(stages))

    def forward(self, scans: Tensor, brains: Tensor) -> Estimate:
        """From `[batch, u, v, line]` and its masks. The sides are multiples of 8."""
        errors: list[Tensor] = []
        hints: list[Tensor] = []
        error, features = torch.zeros_like(scans), None
        for stage, by_plane in zip(self.stages, self.filters, strict=True):
            assert isinstance(stage, CellUNet)
            still = scans - _UNIT * error
            detail = ((still - box(still)) / _UNIT).asinh()
            seen = [2 * still - 1, detail, *hints]
            features = stage.features(torch.stack(seen, 1), features)
            change, witness, noise = stage.outputs(features).unbind(1)
            with torch.autocast(scans.device.type, enabled=False):
                error, spoiled = by_plane(error + change, witness * detail, still, brains)
            hints = [error, spoiled]
            errors.append(_UNIT * error)
        return Estimate(errors, _UNIT * noise)


class PlaneFilter(nn.Module):
    """A small network along the planes, which gives each plane its gains. It starts as none."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.stem = nn.Conv1d(4, width, 5, padding=2, padding_mode="reflect")
        self.blocks = nn.ModuleList(
            nn.Conv1d(width, width, 5, padding="same", dilation=step) for step in (1, 3, 9)
        )
        self.head = nn.Conv1d(2 * width, 3, 1)
        for parameter in self.head.parameters():
            parameter.data.mul_(0.1)

    def forward(
        self, error: Tensor, witness: Tensor, still: Tensor, brains: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The filtered `error`, and what the spoiled planes hold of the scan.

        The `witness` is a second output of the stage, which may show the error in any way.
        """
        volumes = torch.stack([error, witness, _DETAIL * still.diff(prepend=still[..., :1])], 1)
        brains = brains[:, None, ::2, ::2]
        some = torch.fft.rfft(volumes[:, :, ::2, ::2] * brains, PLANES)
        power = torch.view_as_real(some).square().sum((2, 3, 5)) / (
            brains.sum((2, 3, 4))[..., None] + 1
        )
        logs = (power + 1e-4).log()
        rates = torch.linspace(-2, 2, logs.shape[-1], device=logs.device).expand_as(logs[:, :1])
        features = self.stem(torch.cat([0.5 * logs + 1, rates], 1))
        for block in self.blocks:
            features = features + block(nn.functional.silu(features))
        whole = features.mean(-1, keepdim=True).expand_as(features)
        gains = self.head(nn.functional.silu(torch.cat([features, whole], 1)))
        gains = torch.cat([3 * (gains[:, :1] - 0.7).sigmoid(), gains[:, 1:]], 1)
        spectra = torch.fft.rfft(volumes, PLANES) * gains[:, :, None, None]
        both = torch.stack([spectra[:, 0] + spectra[:, 1], spectra[:, 2]])
        error, spoiled = torch.fft.irfft(both, PLANES)[..., : error.shape[-1]]
        return error, spoiled
