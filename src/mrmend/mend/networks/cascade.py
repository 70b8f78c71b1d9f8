"""The network that repairs motion. It alternates U-Nets with what is known of k-space's planes.

Which planes are spoiled is a property of the whole scan, which no patch can see. So after each
U-Net, the power of its correction in each plane is pooled over the whole head, and a small 1D
network turns that into each plane's share of the error. The correction is then fitted with waves of
the spoiled planes alone, most closely where the U-Net is sure of it. That carries what is plain in
white matter into the cortex, and leaves the trusted planes as they were measured.

The constants were set by hand. Stored weights depend on them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.core.filters import box
from mrmend.networks.cells import CellUNet

LENGTH = 256  # In voxels, along the phase-encoding axis, which is the second of a volume.
UNIT = 0.04  # A typical error, as a share of bright brain tissue.
_AXIS = -2


class PlaneJudge(nn.Module):
    """From a volume and its correction, `[batch, x, y, z]`, to three logits for each plane."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv1d(11, 32, 5, padding="same", padding_mode="reflect")
        self.layers = nn.ModuleList(
            nn.Conv1d(32, 32, 5, padding="same", dilation=d, padding_mode="reflect")
            for d in (1, 3, 9)
        )
        self.last = nn.Conv1d(32, 3, 1)

    def forward(self, spectrum: Tensor, correction: Tensor) -> Tensor:
        """Both are transformed along the phase-encoding axis."""
        rows = []
        for own, change in ((spectrum, correction), (_fine(spectrum), _fine(correction))):
            signal, error = plane_power(own).add(1e-7), plane_power(change).add(1e-7)
            shared = (own * change.conj()).real.mean((1, 3)) * (signal * error).rsqrt()
            logs = torch.stack([signal, error], 1).log()
            smooth = functional.avg_pool1d(logs, 9, 1, 4, count_include_pad=False)
            rows += [(logs + 5) / 3, 2 * (logs - smooth), 2 * shared[:, None]]
        rates = torch.linspace(0, 1, spectrum.shape[_AXIS], device=spectrum.device).sqrt()
        features = self.first(torch.cat([*rows, rates.expand_as(rows[-1])], 1))
        for layer in self.layers:
            features = features + layer(functional.silu(features))
        return self.last(features)


class Cascade(nn.Module):
    """`stages` U-Nets of these `widths`. `fitting` counts the steps of each fit between two."""

    def __init__(self, stages: int, widths: Sequence[int], fitting: int, depth: int = 1) -> None:
        super().__init__()
        self.fitting = fitting
        self.stages = nn.ModuleList(
            CellUNet(4 if index else 2, 2, widths, depth) for index in range(stages)
        )
        self.judges = nn.ModuleList(PlaneJudge() for _ in range(stages - 1))

    def forward(self, volumes: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """For volumes `[batch, x, 256, z]`: each stage's estimate of the error, the last being the
        best; and each judge's estimate of the log of the error's power in each plane.
        """
        spectrum = _transform(volumes)
        inputs, error = [2 * volumes, (volumes - box(volumes)) * 8], volumes.new_zeros(())
        errors, powers, features = [], [], None
        for stage, judge in zip(self.stages, [*self.judges, None], strict=True):
            assert isinstance(stage, CellUNet)
            output, features = stage.decode(stage.encode(torch.stack(inputs, 1), features))
            errors.append(error := error + UNIT * output[:, 0])
            if judge is None:
                break
            with torch.autocast(volumes.device.type, enabled=False):
                spoiled, suspect, power = judge(spectrum, _transform(error)).unbind(1)
                powers.append(2 * power - 7)
                fitted = self._fit(error, (output[:, 1] + 1).sigmoid(), spoiled[:, None, :, None])
                band = _inverse(spectrum * (suspect - 2).sigmoid()[:, None, :, None])
            repaired, extra = volumes - fitted, (error - fitted) / UNIT
            inputs = [
                2 * repaired,
                extra + 8 * (repaired - box(repaired)),
                fitted / UNIT,
                band * 10,
            ]
            error = fitted
        return errors, powers

    def _fit(self, error: Tensor, sure: Tensor, spoiled: Tensor) -> Tensor:
        """The e that minimises Σ sure · (e − error)² + Σ |E|² / prior, by conjugate gradients."""
        if not self.fitting:
            return _inverse(_transform(error) * (2 * spoiled.sigmoid()))
        root = 6 * (spoiled - 1).sigmoid()

        def dot(first: Tensor, second: Tensor) -> Tensor:
            return (torch.view_as_real(first) * torch.view_as_real(second)).sum((2, 4))[:, :, None]

        residual = direction = root * _transform(sure * error)
        solution, size = torch.zeros_like(residual), dot(residual, residual)
        for _ in range(self.fitting):
            image = direction + root * _transform(sure * _inverse(root * direction))
            step = size / (dot(direction, image) + 1e-6)
            solution, residual = solution + step * direction, residual - step * image
            size, before = dot(residual, residual), size
            direction = residual + size / (before + 1e-6) * direction
        return _inverse(root * solution)


def plane_power(spectrum: Tensor) -> Tensor:
    """`[batch, planes]`, from a volume that is transformed along the phase-encoding axis."""
    return torch.view_as_real(spectrum).square().mean((1, 3)).sum(-1)


def _fine(spectrum: Tensor) -> Tensor:
    """What varies within each plane, at a sample of places."""
    return (
        2 * spectrum[:, :-1:2, :, :-1:2] - spectrum[:, 1::2, :, :-1:2] - spectrum[:, :-1:2, :, 1::2]
    )


def _transform(volumes: Tensor) -> Tensor:
    return torch.fft.rfft(volumes, dim=_AXIS, norm="ortho")


def _inverse(spectrum: Tensor) -> Tensor:
    return torch.fft.irfft(spectrum, dim=_AXIS, norm="ortho")
