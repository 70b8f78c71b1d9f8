"""Exact shears by the Fourier shift theorem. They bring an oblique direction onto an axis."""

import math
from collections.abc import Sequence

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional


def phasor(cycles: Tensor) -> Tensor:
    """exp(2πi · cycles)."""
    angle = 2 * math.pi * cycles
    return torch.complex(angle.cos(), angle.sin())


class Shear:
    """Makes the lines that run in `direction`, given in voxels, run along `axis`.

    The other two axes are padded with zeros, so that nothing comes within `margins` voxels of
    their ends. No voxel is blurred, and `undo` is the inverse.
    """

    def __init__(
        self,
        shape: Sequence[int],
        axis: int,
        direction: Sequence[float],
        margins: Sequence[float] = (0, 0, 0),
    ) -> None:
        self.axis, self.others = axis, [other for other in range(3) if other != axis]
        self.slopes = [step / direction[axis] for step in direction]
        self.inside, self.padding = [slice(None)] * 3, [0] * 6
        for other in self.others:
            room = math.ceil(abs(self.slopes[other]) * shape[axis] / 2 + margins[other])
            after = next_fast_len(shape[other] + 2 * room, real=True) - shape[other] - room
            self.inside[other] = slice(room, room + shape[other])
            self.padding[4 - 2 * other : 6 - 2 * other] = room, after

    def apply(self, volume: Tensor) -> Tensor:
        """A real or complex `[x, y, z]`, padded and sheared."""
        return self._shifted(functional.pad(volume, self.padding), 1)

    def undo(self, volume: Tensor) -> Tensor:
        """Back on the first grid."""
        return self._shifted(volume, -1)[tuple(self.inside)].contiguous()

    def _shifted(self, volume: Tensor, sign: int) -> Tensor:
        length, device = volume.shape[self.axis], volume.device
        places = along(torch.arange(length, device=device) - (length - 1) / 2, self.axis)
        for other in (other for other in self.others if self.slopes[other]):
            forward, inverse, frequencies = _COMPLEX if volume.is_complex() else _REAL
            rates = along(frequencies(volume.shape[other], device=device), other)
            spectrum = forward(volume, dim=other)
            spectrum *= phasor(sign * self.slopes[other] * places * rates)
            volume = inverse(spectrum, volume.shape[other], other)
        return volume


def along(line: Tensor, axis: int) -> Tensor:
    """A view of `line` that broadcasts along one axis of a volume."""
    return line.view([-1 if index == axis else 1 for index in range(3)])


_COMPLEX = (torch.fft.fft, torch.fft.ifft, torch.fft.fftfreq)
_REAL = (torch.fft.rfft, torch.fft.irfft, torch.fft.rfftfreq)
