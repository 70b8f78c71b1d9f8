"""An image's smooth phase. Once that is taken out, little lies in the imaginary part."""

import torch
from torch import Tensor

# The σ of the blur, tuned on the validation heads of docs/kspace.md. Stored weights depend on it.
_PIXELS = 7.0


def smooth_phase(images: Tensor) -> Tensor:
    """`[slices, y, x]`: the phase of the blurred images, as complex numbers of size 1.

    A blur misplaces a sloping phase at every edge, so a second one finds what the first left.
    """
    y, x = (torch.fft.fftfreq(side, device=images.device) for side in images.shape[1:])
    window = torch.exp(-2 * (torch.pi * _PIXELS) ** 2 * (y[:, None] ** 2 + x**2))

    def of_blurred(values: Tensor) -> Tensor:
        return (torch.fft.ifft2(torch.fft.fft2(values) * window) + 1e-9).sgn()

    first = of_blurred(images)
    return first * of_blurred(images * first.conj())


def to_parts(images: Tensor, phase: Tensor) -> Tensor:
    """`[slices, 2, y, x]`: what lies along the phase, and what lies across it."""
    return torch.view_as_real(images * phase.conj()).movedim(3, 1)


def from_parts(parts: Tensor, phase: Tensor) -> Tensor:
    """The inverse of `to_parts`. The second part may be left out."""
    across = parts[:, 1] if parts.shape[1] == 2 else torch.zeros_like(parts[:, 0])
    return torch.complex(parts[:, 0], across) * phase


def pair(like: Tensor, along: float, across: float) -> Tensor:
    """A factor for each of the two parts."""
    return torch.tensor([along, across], dtype=torch.float32, device=like.device).view(2, 1, 1)
