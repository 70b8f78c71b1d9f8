"""Spikes: bright points in k-space, which lay stripes over the head.

In a magnitude image the stripes follow the image's phase, which spreads each point into a blob.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from mrmend.core.files import Record
from mrmend.core.filters import box, pool, spread, steps_of
from mrmend.core.geometry import Spacing, apply_along

# RMS, as shares of white matter. Set by hand: stripes that show in white matter, and stripes whose
# depth is a third of the contrast between grey and white.
DOUBTFUL, BAD = 0.006, 0.05

# For `stripes`. Set by hand, on simulated spikes and other faults in the training heads.
_MOST_VOXELS, _MOST_BLOBS = 4e6, 40
_SHELLS = ((1, 4.5, 7.5), (4, 8.5, 11.5))  # Passes of smoothing, and the radii of the surroundings.
_REACH, _NEAREST = 12, 8  # In samples, as the radii are. Nearer to k = 0, anatomy has blobs too.
_CLEAR = 5.0  # A blob's power over the highest in its surroundings.

# For `peaks`. Set by hand, on TorchIO's spikes in IXI heads and in 1 mm heads.
_CANDIDATES, _BLOCK = 24, 8  # A count, and a block's side in samples of k-space.
RING = np.array([*range(-10, -3), *range(4, 11)])  # Offsets, in samples, of a peak's surroundings.
ISOLATION = 8.0  # A peak's height over its surroundings along every axis.


class Stripes(NamedTuple):
    """`frequency` is in cycles a voxel. `isolation` is the blob's power over its surroundings'.

    `background` is the variance of white noise that would be as strong as those surroundings.
    """

    frequency: np.ndarray
    amplitude: float
    isolation: float
    background: float

    @property
    def clear(self) -> bool:
        """Whether anatomy, noise and other faults fail to explain it."""
        return self.isolation >= _CLEAR


def measure(volume: Tensor, spacing: Spacing, brain: Tensor) -> tuple[float, Record]:
    """The RMS of the stripes in the brain, as a share of white matter; and the spikes' `count`.

    A blob that is not clear of its surroundings counts for little, and never reaches `DOUBTFUL`.
    """
    found = stripes(volume, spacing, brain)
    clear = [each for each in found if each.clear]
    faint = [
        min(each.amplitude, DOUBTFUL) * (each.isolation / _CLEAR) ** 4
        for each in found
        if not each.clear
    ]
    power = sum(each.amplitude**2 for each in clear) + max(faint, default=0.0) ** 2
    return math.sqrt(power / 2), {"count": len(fundamentals(clear))}


def stripes(volume: Tensor, spacing: Spacing, brain: Tensor | None = None) -> list[Stripes]:
    """The blobs in the spectrum of the brain, or else of the head's inside, strongest first.

    Edges, motion and zippers give ridges, which cross a shell around any point of theirs. So a blob
    is compared with the highest power in that shell, once the fall with frequency is divided out.
    """
    power = _power(volume, spacing, brain)
    if power is None:
        return []
    shape = np.array(power.shape)
    squares = [np.fft.fftfreq(shape[i], spacing[i]).astype(np.float32) ** 2 for i in range(3)]
    centres = _brightest(power, squares)
    centres = centres[np.linalg.norm(_wrapped(centres / shape) * shape, axis=1) >= _NEAREST]
    if not len(centres):
        return []
    offsets = np.arange(-_REACH, _REACH + 1)
    i, j, k = ((centres[:, axis, None] + offsets) % shape[axis] for axis in range(3))
    near = power.numpy()[i[:, :, None, None], j[:, None, :, None], k[:, None, None]]
    x, y, z = (square[index] for square, index in zip(squares, (i, j, k), strict=True))
    rise = x[:, :, None, None] + y[:, None, :, None] + z[:, None, None]
    white = near * rise / rise[:, _REACH, _REACH, _REACH, None, None, None]
    grid = np.stack(np.meshgrid(offsets, offsets, offsets, indexing="ij"), -1)
    radius = np.linalg.norm(grid, axis=-1)
    radius[(np.abs(grid) > (shape - 1) // 2).any(-1)] = np.inf  # These are met twice.
    isolation, energy = np.zeros(len(centres)), np.zeros(len(centres))
    for passes, inner, outer in _SHELLS:
        shell, core = (radius >= inner) & (radius <= outer), radius < inner
        if shell.any():
            smooth = box(torch.from_numpy(white), passes).numpy()
            ratio = smooth[:, radius < 2].max(1) / (smooth[:, shell].max(1) + 1e-20)
            excess = white[:, core].sum(1) - core.sum() * white[:, shell].mean(1)
            energy = np.where(ratio > np.minimum(isolation, _CLEAR), excess, energy)
            isolation = np.maximum(isolation, ratio)
    found: list[Stripes] = []
    for index in np.argsort(-near[:, _REACH, _REACH, _REACH]):
        weights = white[index][radius < 4].astype(float) ** 2 + 1e-60
        frequency = _wrapped((centres[index] + weights @ grid[radius < 4] / weights.sum()) / shape)
        known = [sign * each.frequency for each in found for sign in (1, -1)]
        if all(np.linalg.norm(_wrapped(frequency - f) * shape) > 6 for f in known):
            amplitude = 2 * math.sqrt(max(0.0, energy[index]))
            usual = np.median(white[index][radius <= _REACH]) / math.log(2) * power.numel()
            found.append(Stripes(frequency, amplitude, float(isolation[index]), float(usual)))
    return sorted(found, key=lambda each: -each.amplitude)


def fundamentals(found: list[Stripes]) -> list[Stripes]:
    """Without repeats of earlier stripes, nor the harmonics and beats that a magnitude makes.

    To second and third order, those are a few times the product of their parents' amplitudes.
    """
    kept: list[Stripes] = []
    for each in found:
        if kept:
            steps = np.array([sign * other.frequency for other in kept for sign in (1, -1)])
            sizes = np.repeat([other.amplitude for other in kept], 2)
            pairs, products = (steps[:, None] + steps).reshape(-1, 3), np.outer(sizes, sizes)
            sums = np.concatenate([steps, pairs, (pairs[:, None] + steps).reshape(-1, 3)])
            most = np.concatenate(
                [sizes, 3 * products.ravel(), 6 * np.outer(products, sizes).ravel()]
            )
            close = np.abs(_wrapped(sums - each.frequency)).max(1) < 0.025
            if (close & (each.amplitude < most)).any():
                continue
        kept.append(each)
    return kept


def _wrapped(frequency: np.ndarray) -> np.ndarray:
    return (frequency + 0.5) % 1 - 0.5


def _power(volume: Tensor, spacing: Spacing, brain: Tensor | None) -> Tensor | None:
    """The whole power spectrum under a smooth window. Its sum is the variance there."""
    steps = np.minimum(steps_of(spacing, 4.0), volume.shape)
    sample = tuple(slice(step // 2, None, step) for step in steps)
    inside = None if brain is None else brain[sample].numpy()
    if inside is None or inside.sum() < 0.02 * inside.size:
        coarse = pool(volume, steps.tolist()).abs()
        tissue = box(coarse).numpy() > max(0.3, float(coarse.mean()))
        depth = ndimage.distance_transform_edt(np.pad(ndimage.binary_closing(tissue) | tissue, 1))
        inside = depth[1:-1, 1:-1, 1:-1] > 0.2 * depth.max()
    if not inside.any():
        return None
    (bounds,) = ndimage.find_objects(inside.astype(np.uint8))
    starts, stops = np.array([[part.start, part.stop] for part in bounds]).T
    shrink = min(1.0, (_MOST_VOXELS / ((stops - starts) * steps).prod()) ** (1 / 3))
    trim = ((stops - starts) * (1 - shrink) / 2).round().astype(int)
    inside = inside[tuple(map(slice, starts + trim, stops - trim, strict=True))]
    part = volume[tuple(map(slice, (starts + trim) * steps, (stops - trim) * steps, strict=True))]
    window = box(torch.from_numpy(np.pad(inside, 1)).float(), 2)[1:-1, 1:-1, 1:-1].square()
    for axis, (n, step) in enumerate(zip(part.shape, steps, strict=True)):
        apart = (np.arange(n)[:, None] + 0.5) / step - 0.5 - np.arange(window.shape[axis])
        window = apply_along(np.maximum(0, 1 - np.abs(apart)), window, axis)
    total = float(window.square().sum())
    if not total:
        return None
    windowed = part * window
    windowed.sub_(window, alpha=float(windowed.sum() / window.sum()))
    shape = [2 * next_fast_len(math.ceil(n / 2), real=True) for n in part.shape]
    parts = torch.view_as_real(torch.fft.rfftn(windowed, shape)).square_()
    half = parts[..., 0].add(parts[..., 1]).div_(total * math.prod(shape))
    return torch.cat([half, half[..., 1:-1].flip(0, 1, 2).roll((1, 1), (0, 1))], 2)


def _brightest(power: Tensor, squares: list[np.ndarray]) -> np.ndarray:
    """`[points, 3]`: the maxima, in half of k-space, that stand highest above their region."""
    half = power.shape[2] // 2 + 1
    x, y, z = (torch.from_numpy(square) for square in squares)
    white = power[..., :half] * (x[:, None, None] + y[:, None] + z[:half])
    coarse = pool(functional.pad(white, (0, half % 2)), [2] * 3)
    padding = [n for size in coarse.shape[::-1] for n in (0, -size % 4)]
    logs = functional.pad(coarse[None], padding, mode="replicate")[0].add(1e-14).log_()
    usual = spread(box(pool(logs, [4] * 3)), logs.shape)
    salience = (1.25 * logs - usual)[tuple(map(slice, coarse.shape))].numpy()
    tops = np.argwhere(ndimage.maximum_filter(salience, 3) == salience)
    tops = tops[np.argsort(-salience[tuple(tops.T)])[:_MOST_BLOBS]]
    corners = (2 * tops[:, None] + np.indices((2, 2, 2)).reshape(3, -1).T) % power.shape
    best = power.numpy()[tuple(np.moveaxis(corners, -1, 0))].argmax(1)
    return corners[np.arange(len(corners)), best]


class Peak(NamedTuple):
    """`frequency` is in cycles across the volume. `nearby` is the 3×3×3 coefficients around it."""

    frequency: np.ndarray
    amplitude: float
    nearby: np.ndarray


def peaks(volume: Tensor) -> Iterator[Peak]:
    """Isolated maxima of k-space, highest first. The edges of a field of view give lines."""
    spectrum = torch.fft.rfftn(volume, norm="forward")
    size = torch.view_as_real(spectrum).square()
    size = size[..., 0].add(size[..., 1]).sqrt_()
    padded = functional.pad(size, [n for s in size.shape[::-1] for n in (0, -s % _BLOCK)])
    blocks = padded.view([n for s in padded.shape for n in (s // _BLOCK, _BLOCK)])
    highest, mean = blocks.amax(1).amax(2).amax(3), pool(padded, [_BLOCK] * 3)
    salience = (highest / (mean + 1e-12) * highest.sqrt()).flatten()
    chosen = salience.topk(min(_CANDIDATES, len(salience))).indices
    shape, values = np.array(volume.shape), spectrum.numpy()

    def at(points: np.ndarray) -> np.ndarray:
        mirrored = points[..., 2] % shape[2] > shape[2] // 2
        i, j, k = np.moveaxis(np.where(mirrored[..., None], -points, points) % shape, -1, 0)
        return np.where(mirrored, values[i, j, k].conj(), values[i, j, k])

    seen = [np.zeros(3, int)]
    for index in chosen[highest.flatten()[chosen].argsort(descending=True)].tolist():
        a, b, c = np.unravel_index(index, highest.shape)
        inside = np.unravel_index(int(blocks[a, :, b, :, c].argmax()), (_BLOCK,) * 3)
        point = (_BLOCK * np.array([a, b, c]) + inside + shape // 2) % shape - shape // 2
        apart = (
            np.concatenate([seen, np.negative(seen)]) - point + shape // 2
        ) % shape - shape // 2
        nearby = at(point + np.moveaxis(np.indices((3, 3, 3)), 0, -1) - 1)
        rings = np.abs(at(point + RING[:, None] * np.eye(3, dtype=int)[:, None]))
        height = abs(nearby[1, 1, 1])
        new = np.abs(apart).max(axis=1).min() > 2 and np.abs(nearby).argmax() == nearby.size // 2
        if new and height > ISOLATION * np.median(rings, axis=1).max():
            seen.append(point)
            yield Peak(point, 2 * float(height), nearby)
