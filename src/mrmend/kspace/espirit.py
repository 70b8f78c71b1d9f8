"""Coil maps from the centre of k-space, by ESPIRiT (Uecker et al. 2014)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.core.errors import MrmendError
from mrmend.kspace.masks import calibration_width, central

_NARROWEST, _WIDEST = 8, 24  # The calibration region's side, in samples.
_KERNEL, _THRESHOLD = 6, 0.02  # These and the widest region are SigPy's defaults.
_CROP, _ITERATIONS = 0.9, 12  # Set by hand: the least eigenvalue that is kept; power iterations.


def coil_maps(kspace: np.ndarray) -> np.ndarray:
    """`[coils, ky, kx]`, with a root sum of squares of 1, or 0 where no coil sees anything.

    They take up the phase of the blurred image, which is smooth even where one coil's is not.
    """
    if len(kspace) == 1:
        return np.ones_like(kspace)
    shape, width = kspace.shape[1:], _usable_width((kspace != 0).any(axis=0))
    centre = torch.from_numpy(kspace[:, *central(shape, [width] * 2)])
    operator = _on_image(_correlations(centre, min(_KERNEL, width // 3 + 1)), shape)
    taper = torch.cos(torch.pi * (torch.arange(width) - width // 2) / width).square()
    maps = _on_image(centre * torch.outer(taper, taper), shape)
    for _ in range(_ITERATIONS):
        product = torch.zeros_like(maps)
        for column, values in zip(operator.unbind(1), maps, strict=True):
            product.addcmul_(column, values)
        eigenvalues = (product.real.square() + product.imag.square()).sum(0).sqrt_()
        maps = product.mul_((eigenvalues + 1e-20).reciprocal_())
    return (maps * (eigenvalues > _CROP)).numpy()


def _usable_width(mask: np.ndarray) -> int:
    if (width := calibration_width(mask)) < _NARROWEST:
        raise MrmendError(
            f"There is no calibration region: coil maps need a fully sampled centre of at least "
            f"{_NARROWEST}×{_NARROWEST} samples, and this k-space has {width}×{width}. "
            "Only --method zero-filled works without one."
        )
    return min(width, _WIDEST)


def _correlations(centre: Tensor, side: int) -> Tensor:
    """`[coils, coils, lag, lag]`: projecting each patch on the signal's space, as a convolution."""
    patches = centre.unfold(1, side, 1).unfold(2, side, 1).permute(0, 3, 4, 1, 2)
    vectors, sizes, _ = torch.linalg.svd(patches.flatten(3).flatten(0, 2), full_matrices=False)
    kernels = vectors[:, sizes > _THRESHOLD * sizes[0]].T.reshape(-1, len(centre), side, side)
    spectra = torch.fft.fft2(functional.pad(kernels, (0, side - 1) * 2))
    products = torch.einsum("kayx,kbyx->abyx", spectra, spectra.conj()) / side**2
    return torch.fft.fftshift(torch.fft.ifft2(products), (2, 3))


def _on_image(centre: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The Fourier series with these central coefficients, on a grid of this shape."""
    y, x = (
        torch.outer(torch.arange(side) - side // 2, torch.arange(n) - n // 2)
        .mul(2j * torch.pi / side)
        .exp()
        for side, n in zip(shape, centre.shape[-2:], strict=True)
    )
    return y @ centre @ x.T
