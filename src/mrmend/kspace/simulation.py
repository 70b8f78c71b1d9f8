"""Make k-space from a magnitude slice: as the paper does, or as a scanner would."""

import numpy as np
import torch

from mrmend.artifacts.scanner.scene import phase_field
from mrmend.core.head import coarse_head_mask, intensity_scale
from mrmend.kspace import operator
from mrmend.scans.volume import Volume

_DEPTHS_MM = (50, 100)  # Below the top of the head: the cerebrum.
_MULTIPLE = 8  # Slices are padded to a multiple of this many pixels.


def brain_slices(scan: Volume, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`[count, y, x]` axial slices on the scan's own grid, bright tissue at 1; and their heads.

    They lie 50 to 100 mm below the top of the head, with the nose up.
    """
    ras = scan.to_ras()
    head, steps = coarse_head_mask(ras.voxels, ras.spacing)
    top = np.flatnonzero(head.any(axis=(0, 1)))[-1] * steps[2]
    depths = np.linspace(*_DEPTHS_MM, 2 * count + 1)[1::2]
    planes = np.maximum(0, top - np.round(depths / ras.spacing[2]).astype(int))
    slices = ras.voxels[:, :, planes].clip(min=0)
    heads = head[:, :, planes // steps[2]].repeat(steps[0], 0).repeat(steps[1], 1)
    heads = heads[: slices.shape[0], : slices.shape[1]]
    padding = [(0, -side % _MULTIPLE) for side in slices.shape[:2]] + [(0, 0)]
    slices, heads = (np.rot90(np.pad(a, padding)).transpose(2, 0, 1) for a in (slices, heads))
    return np.stack([one / np.float32(intensity_scale(one) or 1) for one in slices]), heads


def acquire(image: np.ndarray, coils: int, noise: float, seed: int) -> np.ndarray:
    """Fully sampled `[coils, ky, kx]`. One coil and no noise is the paper's magnitude setting.

    Otherwise the image gets a smooth phase and birdcage coils, and each sample gets complex noise
    with a standard deviation of `noise` in each part.
    """
    tensor = torch.from_numpy(np.ascontiguousarray(image))
    if is_real(coils, noise):
        return operator.fft(tensor)[None].numpy()
    from sigpy.mri import birdcage_maps

    maps = torch.from_numpy(birdcage_maps((coils, *image.shape), dtype=np.complex64))
    kspace = operator.fft(maps * tensor * phase_field(tensor[..., None], seed)[..., 0]).numpy()
    parts = np.random.default_rng(seed).normal(0, noise, (2, *kspace.shape))
    return (kspace + parts[0] + 1j * parts[1]).astype(np.complex64)


def is_real(coils: int, noise: float) -> bool:
    """Whether these settings give an image with no phase."""
    return coils == 1 and not noise
