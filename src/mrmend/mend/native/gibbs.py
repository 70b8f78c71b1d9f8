"""Remove Gibbs ringing by local subvoxel shifts (Kellner et al. 2016, Magn Reson Med 76:1574).

A cut spectrum rings as a sinc, which is harmless where it is sampled at its zeros. So each voxel is
taken from the shifted copy of its line that oscillates least beside it. That holds only on the grid
that was acquired: not after zero-filling, resampling or partial Fourier.
"""

import math

import torch
from torch import Tensor

_SHIFTS = 6  # To each side, up to half a voxel. On a truncated box, 20 gain only 1 dB more.
_REACH = 4  # Oscillation is the three steps from 1 to 4 voxels away: the paper's window [1, 3].
_BLOCK = 2**16  # Voxels at once, which stay in the cache.


def unring(volume: Tensor) -> Tensor:
    """`[x, y, z]` without its ringing along any axis.

    The volume is split into a part for each axis, which holds what oscillates most along it. The
    paper's two filters become (1 / cᵢ) / Σⱼ (1 / cⱼ), where cᵢ = 1 + cos kᵢ.
    """
    spectrum = torch.fft.rfftn(volume)
    x, y, z = (
        1 / (1 + 1e-6 + torch.cos(2 * math.pi * torch.fft.fftfreq(side)[:kept])).to(volume)
        for side, kept in zip(volume.shape, spectrum.shape, strict=True)
    )
    weights = x[:, None, None], y[:, None], z
    spectrum /= weights[0] + weights[1] + weights[2]
    result = torch.zeros_like(volume)
    for axis, weight in enumerate(weights):
        part = torch.fft.irfftn(spectrum * weight, volume.shape).movedim(axis, 2)
        planes = max(1, _BLOCK // part[0].numel())
        blocks = zip(part.split(planes), result.movedim(axis, 2).split(planes), strict=True)
        for source, target in blocks:
            target += _unring_lines(source.contiguous())
    return result


def _unring_lines(lines: Tensor) -> Tensor:
    """Along the last axis, which wraps around as the scanner's transform does."""
    length = lines.shape[-1]
    if length <= 2 * _REACH:
        return lines
    spectrum = torch.fft.rfft(lines)
    phase = 2j * math.pi * torch.fft.rfftfreq(length, device=lines.device)
    best, least = lines.clone(), torch.full_like(lines, torch.finfo(lines.dtype).max)
    is_calmer = torch.empty_like(lines)
    # Small shifts come first and win ties, since they blur least.
    for step in sorted(range(-_SHIFTS, _SHIFTS + 1), key=abs):
        shift = step / (2 * _SHIFTS)
        moved = torch.fft.irfft(spectrum * torch.exp(phase * shift), length)
        padded = torch.cat([moved[..., -_REACH:], moved, moved[..., :_REACH]], -1)
        steps = padded.diff().abs_()
        sums = (steps[..., :-2] + steps[..., 1:-1]).add_(steps[..., 2:])
        oscillation = torch.minimum(sums[..., :length], sums[..., -length:])
        moved.lerp_(padded.narrow(-1, _REACH - (1 if step > 0 else -1), length), abs(shift))
        best.lerp_(moved, torch.lt(oscillation, least, out=is_calmer))
        torch.minimum(least, oscillation, out=least)
    return best
