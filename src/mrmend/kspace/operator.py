"""The forward model y = M F S x: coil maps, a centred orthonormal FFT, and the sampling mask."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_PLANE = (-2, -1)


def fft(image: Tensor) -> Tensor:
    """The centred, orthonormal transform of the last two axes."""
    spectrum = torch.fft.fft2(torch.fft.ifftshift(image, _PLANE), norm="ortho")
    return torch.fft.fftshift(spectrum, _PLANE)


def ifft(kspace: Tensor) -> Tensor:
    """The inverse of `fft`."""
    image = torch.fft.ifft2(torch.fft.ifftshift(kspace, _PLANE), norm="ortho")
    return torch.fft.fftshift(image, _PLANE)


@dataclass(frozen=True)
class Sense:
    """`maps` is `[slices, coils, ky, kx]`, and `mask` is `[slices, 1, ky, kx]`."""

    maps: Tensor
    mask: Tensor

    def forward(self, images: Tensor) -> Tensor:
        """`[slices, ky, kx]` to `[slices, coils, ky, kx]`."""
        maps, mask = self._centring
        return torch.fft.fft2(maps * images[:, None], norm="ortho").mul_(mask)

    def adjoint(self, kspace: Tensor) -> Tensor:
        """`[slices, coils, ky, kx]` to images `[slices, y, x]`."""
        maps, mask = self._conjugates
        return torch.fft.ifft2(kspace * mask, norm="ortho").mul_(maps).sum(1)

    def normal(self, images: Tensor) -> Tensor:
        """`adjoint` of `forward`."""
        kspace = torch.fft.fft2(self._centring[0] * images[:, None]).mul_(self._weights)
        return torch.fft.ifft2(kspace).mul_(self._conjugates[0]).sum(1)

    @cached_property
    def share(self) -> Tensor:
        """`[slices]`: of k-space, that is sampled."""
        return self.mask.float().mean((1, 2, 3))

    @cached_property
    def seen(self) -> Tensor:
        """`[slices, 1, y, x]`: where any coil has a map."""
        return (self.maps != 0).any(1, keepdim=True)

    @cached_property
    def _weights(self) -> Tensor:
        return self.mask.to(self.maps.dtype)

    @cached_property
    def _centring(self) -> tuple[Tensor, Tensor]:
        """The maps and the mask, times the phase ramps that stand for the shifts of `fft`."""
        (y, y_after), (x, x_after) = (_ramps(side) for side in self.maps.shape[2:])
        before, after = (torch.outer(*pair).to(self.maps) for pair in ((y, x), (y_after, x_after)))
        return self.maps * before, self.mask * after

    @cached_property
    def _conjugates(self) -> list[Tensor]:
        return [factor.conj_physical() for factor in self._centring]

    def made_consistent(self, images: Tensor, data: Tensor) -> Tensor:
        """Put the measured samples back, and combine the coils: Sᴴ F⁻¹(y + (1 - M) F S x)."""
        covered = self.maps.abs().square().sum(1)
        return covered * images + self.adjoint(data - self.forward(images))


def _ramps(side: int) -> tuple[Tensor, Tensor]:
    index, centre = torch.arange(side, dtype=torch.float64), side // 2
    rate = 2j * torch.pi * centre / side
    return (rate * index).exp(), (rate * (index - centre)).exp()
