"""Planes of k-space, each of a head in a pose of its own, for the cost of a few FFTs in all.

A small turn is a product of shears. Those that move a plane within itself are phase ramps. The
one that mixes planes is an interpolation between them, by cubic B-splines at twice the density.
"""

import math

import numpy as np
import torch
from torch import Tensor

from mrmend.core.geometry import Spacing
from mrmend.core.shears import phasor

_CPU_VOXELS = 2**19  # That are worked on at once, so that they stay in the cache.


class Shots:
    """A complex `image`, `[y, a, b]`, with the phase-encoding axis first.

    Places are in mm from the voxel `shape // 2`. Each shot sweeps the axis `partition`, 1 or 2.
    """

    def __init__(self, image: Tensor, spacing: Spacing, partition: int) -> None:
        length, device = len(image), image.device
        self.length, self.spacing, self.partition = length, spacing, partition
        rows = torch.arange(length, device=device) - length // 2
        spline = (2 + torch.cos(math.pi * rows / length)) / 3
        padded = image.new_zeros(2 * length, *image.shape[1:])
        padded[rows] = torch.fft.fft2(image) / spline[:, None, None]
        self.spectrum = torch.fft.fft(padded, dim=0)
        sides = list(zip(image.shape[1:], spacing[1:], strict=True))
        self.rates = [torch.fft.fftfreq(n, size, device=device) for n, size in sides]
        self.places = [(torch.arange(n, device=device) - n // 2) * size for n, size in sides]

    def planes(
        self, numbers: np.ndarray, turns: np.ndarray, shifts: np.ndarray, sweeps: np.ndarray
    ) -> Tensor:
        """`[n, a, b]`: the planes with these signed `numbers`, as images within each plane.

        For each, the point r has moved by `turns` @ r + `shifts`, and moves by `sweeps` during
        the shot. They are `[n, 3, 3]`, `[n, 3]` and `[n, 3]`.
        """
        table = np.column_stack([numbers, turns.reshape(-1, 9), shifts, sweeps])
        rows = self.rates[0].new_tensor(table)[..., None, None]
        size = max(1, _CPU_VOXELS // self.spectrum[0].numel()) if rows.is_cpu else len(rows)
        return torch.cat([self._planes(part.transpose(0, 1)) for part in rows.split(size)])

    def _planes(self, table: Tensor) -> Tensor:
        number, turn, shift, sweep = table[0], table[1:10], table[10:13], table[13:]
        (ka, kb), (a, b) = self.rates, self.places
        ka, a, extent = ka[:, None], a[:, None], self.length * self.spacing[0]
        ky = number / extent
        planes = self._between(2 * (number + extent * turn[3] * ka) + 2 * extent * turn[6] * kb)
        when = (ka, kb)[self.partition - 1] * self.spacing[self.partition]
        during = (ky * sweep[0] + ka * sweep[1] + kb * sweep[2]) * when
        planes *= phasor(-during.add_(ka * shift[1]).add_(kb * shift[2]))
        planes = torch.fft.ifft(
            torch.fft.ifft(planes, dim=2).mul_(phasor(-turn[5] * ka * b)), dim=1
        )
        planes = torch.fft.ifft(torch.fft.fft(planes, dim=2).mul_(phasor(-turn[7] * a * kb)), dim=2)
        return planes.mul_(phasor(-ky * (turn[1] * a + shift[0]))).mul_(phasor(-ky * turn[2] * b))

    def _between(self, rows: Tensor) -> Tensor:
        below = rows.floor()
        t, index, count = rows.sub_(below), below.long().sub_(1), len(self.spectrum)
        first, last = (1 - t) ** 3 / 6, t**3 / 6
        second = 2 / 3 - t * t + 3 * last
        result = torch.zeros(*t.shape, 2, device=t.device)
        for weight in (first, second, 1 - first - second - last, last):
            taken = self.spectrum.gather(0, index.remainder_(count))
            result.addcmul_(torch.view_as_real(taken), weight[..., None])
            index += 1
        return torch.view_as_complex(result)
