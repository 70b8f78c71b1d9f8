"""The forward model y = M F S x: coil maps, a centred orthonormal FFT, and the sampling mask."""

from dataclasses import dataclass

import torch
from torch import Tensor

_PLANE = (-2, -1)


def fft(image: Tensor) -> Tensor:
    spectrum = torch.fft.fft2(torch.fft.ifftshift(image, _PLANE), norm="ortho")
    return torch.fft.fftshift(spectrum, _PLANE)


def ifft(kspace: Tensor) -> Tensor:
    image = torch.fft.ifft2(torch.fft.ifftshift(kspace, _PLANE), norm="ortho")
    return torch.fft.fftshift(image, _PLANE)


@dataclass(frozen=True)
class Sense:
    """`maps` is `[slices, coils, ky, kx]`, and `mask` is `[slices, 1, ky, kx]`."""

    maps: Tensor
    mask: Tensor

    def forward(self, images: Tensor) -> Tensor:
        """`[slices, ky, kx]` to `[slices, coils, ky, kx]`."""
        return fft(self.maps * images[:, None]) * self.mask

    def adjoint(self, kspace: Tensor) -> Tensor:
        return (ifft(kspace * self.mask) * self.maps.conj()).sum(1)

    def made_consistent(self, images: Tensor, data: Tensor) -> Tensor:
        """Put the measured samples back, and combine the coils: Sᴴ F⁻¹(y + (1 - M) F S x)."""
        covered = self.maps.abs().square().sum(1)
        return covered * images + self.adjoint(data - self.forward(images))
