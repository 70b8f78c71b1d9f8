"""A zipper: a thin plane of extra noise, which a stray radio signal draws across the readout.

A plane is a record of its unit `normal` along the array's axes, its `offset_mm` along that normal
from the first voxel's centre, its `width_mm`, and its `std`.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.filters import axis_last, pool, steps_of
from mrmend.core.geometry import Spacing, apply_along
from mrmend.core.shears import along, phasor

# σ, as shares of white matter. Set by hand: a plane that shows above a good scan's own noise, and
# one that hides the contrast between grey and white.
DOUBTFUL, BAD = 0.025, 0.2

# Set by hand, on simulated zippers and other faults in the training heads.
_LINES = 64  # Sampled across each of the two other axes.
_SLOPE, _MOST_SLOPES = 0.5, 65  # The tangent of the largest tilt; how many are tried each way.
_MOST_PLANES = 4  # Across one axis.
_REACH, _FLANK = 9, 3  # In samples along a line: a plane's surroundings end and begin here.
_TILES = 4  # A plane is judged in this many parts each way, since a zipper is in all of them.
_CLEAR, _CHANCE = 0.25, 1000.0  # The extra variance over the surroundings'; and more, a line.
_PARTS = 3.5  # Three quarters of the tiles must show that, divided by this.
_FEWEST_LINES = 200
_FLOOR = 0.002  # Less roughness than this is rounding.
_DARK = 0.1  # Below this intensity, a magnitude's noise is Rayleigh's.
_RAYLEIGH_VARIANCE = 2 - math.pi / 2
_MEAN_ROOT = 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi)  # Of √|x|, for a standard normal x.


def measure(volume: Tensor, spacing: Spacing, brain: Tensor) -> tuple[float, Record]:
    """The extra noise's σ in the worst plane, as a share of white matter; and the visible `planes`.

    A plane that is not clear of its surroundings counts for a small part of its σ. A zipper may
    miss the brain, so `brain` is not used.
    """
    found = [plane for axis in range(3) for plane in _planes(volume, spacing, axis)]
    found.sort(key=lambda plane: -plane["std"])
    visible = [plane for plane in found if plane["std"] >= DOUBTFUL]
    return (found[0]["std"] if found else 0.0), {"planes": visible}


def weights(shape: Sequence[int], spacing: Spacing, planes: Sequence[Record]) -> Tensor:
    """`[x, y, z]`: 1 in these planes and for a voxel beside them, and 0 a voxel further on."""
    result = torch.zeros(tuple(shape))
    for plane in planes:
        rates = np.multiply(plane["normal"], spacing)
        x, y, z = (along(torch.arange(n) * float(rates[i]), i) for i, n in enumerate(shape))
        beyond = (x - plane["offset_mm"] + y + z).abs_().sub_(plane["width_mm"] / 2)
        torch.maximum(result, beyond.div_(-np.abs(rates).max()).add_(2).clamp_(0, 1), out=result)
    return result


def _planes(volume: Tensor, spacing: Spacing, axis: int) -> Iterator[Record]:
    """The likeliest planes across this axis."""
    moved, sizes = volume.movedim(axis, 2), axis_last(spacing, axis)
    a, b, depth = steps_of(sizes, 0.9)
    if moved.shape[0] <= 2 * a or moved.shape[1] <= 2 * b or moved.shape[2] // depth < 4 * _FLANK:
        return
    rows, columns = (
        slice(step, n - step, math.ceil(n / _LINES))
        for n, step in zip(moved.shape, (a, b), strict=False)
    )

    def lines(i: int, j: int) -> Tensor:
        first, second = (
            slice(s.start + d, s.stop + d, s.step) for s, d in ((rows, i), (columns, j))
        )
        return moved[first, second].contiguous()

    centre, *others = (lines(i, j) for i, j in ((0, 0), (a, 0), (-a, 0), (0, b), (0, -b)))
    total = others[0] + others[1] + others[2] + others[3]
    rough = pool((4 * centre - total).square_().div_(20), [1, 1, depth])
    level = pool(total.add_(centre).div_(5), [1, 1, depth])
    # The edge of a mask is rough, and says nothing. A level of NaN marks it, and what lies beyond.
    masked = sum((line == 0).float() for line in others) + (centre == 0)
    level[(pool(masked, [1, 1, depth]) > 0) & ((level > _DARK / 2) | (level == 0))] = math.nan
    sample_mm = sizes[2] * depth
    places = [
        np.arange(n)[s] * size
        for n, s, size in zip(moved.shape, (rows, columns), sizes, strict=False)
    ]
    u, v = ((place - place.mean()) / sample_mm for place in places)
    for slope_u, slope_v, middle in _candidates(rough, level.isfinite(), u, v):
        heights = middle + slope_u * u[:, None] + slope_v * v
        # In the air, a magnitude may flatten a pattern that is plain in the tissue.
        trials = (_judged(rough, level, heights, with_air) for with_air in (True, False))
        if judged := max(filter(None, trials), default=None):
            normal = np.array([-slope_u, -slope_v, 1]) / math.hypot(slope_u, slope_v, 1)
            height = (middle + judged[2]) * sample_mm + (depth - 1) / 2 * sizes[2]
            yield {
                "normal": np.insert(normal[:2], axis, normal[2]).tolist(),
                "offset_mm": float(normal @ [places[0].mean(), places[1].mean(), height]),
                "width_mm": float(judged[1] * sample_mm * normal[2]),
                "std": judged[0],
            }


def _candidates(
    rough: Tensor, valid: Tensor, u: np.ndarray, v: np.ndarray
) -> Iterator[tuple[float, float, int]]:
    """The slopes and the middle of the planes in which most lines are rougher than nearby.

    The sums over all planes are a Radon transform, made by the Fourier shift theorem.
    """
    size = rough.shape[2]
    apart = np.abs(np.arange(size) - np.arange(size)[:, None])
    sides = (apart >= _FLANK - 1) & (apart <= _FLANK + 1)
    mean, sizes = sides / sides.sum(1, keepdims=True), rough.sqrt()
    usual = apply_along(mean, sizes, 2)
    votes = (sizes - usual).div_(sizes + usual + _FLOOR)
    votes *= valid & (apply_along(mean, valid.float(), 2) > 0.99)
    spectrum = torch.fft.rfft(votes).permute(2, 0, 1)[: size // 3 + 1]
    rates = torch.arange(len(spectrum))[:, None, None] / size
    slopes = [
        np.linspace(-_SLOPE, _SLOPE, min(_MOST_SLOPES, 2 * int(_SLOPE * w.max() / 1.5) + 3))
        for w in (u, v)
    ]
    left, right = (
        phasor(rates * torch.from_numpy(np.outer(s, w)).float())
        for s, w in zip(slopes, (u, v), strict=True)
    )
    sums = torch.fft.irfft((left @ spectrum @ right.mT).permute(1, 2, 0), size)
    highest, where = sums.flatten(0, 1).max(0)
    for _ in range(_MOST_PLANES):
        middle = int(highest.argmax())
        i, j = divmod(int(where[middle]), len(slopes[1]))
        yield float(slopes[0][i]), float(slopes[1][j]), middle
        highest[max(0, middle - 4) : middle + 5] = -math.inf
        if not highest.max() > 0:
            return


def _judged(
    rough: Tensor, level: Tensor, heights: np.ndarray, with_air: bool
) -> tuple[float, int, float] | None:
    """A plane's σ, its width in samples, and how far its middle lies above `heights`."""
    offsets = np.arange(-_REACH, _REACH + 1)
    index = np.rint(heights).astype(int)[..., None] + offsets
    power, mean = (
        np.take_along_axis(each.numpy(), index.clip(0, rough.shape[2] - 1), 2)
        for each in (rough, level)
    )
    valid = (index >= 0) & (index < rough.shape[2]) & np.isfinite(mean)
    flank, near = np.abs(offsets) >= _FLANK, np.abs(offsets) <= _FLANK
    used = valid[..., near].all(2)
    if not with_air:
        used &= mean[..., near & flank].min(2) > 2 * _DARK
    if used.sum() < _FEWEST_LINES * (1 if with_air else 2):
        return None
    power, mean, valid = power[used], mean[used], valid[used]
    dark = (mean[:, near].min(1) >= 0) & (mean[:, near].min(1) < _DARK / 2)
    power = power / np.where(dark, _RAYLEIGH_VARIANCE, 1)[:, None]
    # Anatomy is rough in a few places, and noise everywhere: a low moment tells them apart.
    roots = (power + _FLOOR**2) ** 0.25
    roots = np.where(valid, roots, roots[:, near & flank].mean(1, keepdims=True))
    profile = roots.mean(0)
    peak = _REACH - 1 + int(profile[_REACH - 1 : _REACH + 2].argmax())
    rival = int((profile * flank).argmax())
    i, j = ((each - each.min()) * _TILES // (np.ptp(each) + 1) for each in np.nonzero(used))
    tiles = i * _TILES + j
    counts = np.bincount(tiles)
    full = counts >= len(tiles) / _TILES**2 / 3
    on, off = (
        (np.bincount(tiles, roots[:, k])[full] / counts[full] / _MEAN_ROOT) ** 4
        for k in (peak, rival)
    )
    extra = max(0.0, float(np.median(on - off)))
    contrast = min(
        (profile[peak] / profile[rival]) ** 4 - 1, _PARTS * (np.quantile(on / off, 0.25) - 1)
    )
    clarity = float(np.clip(contrast / (_CLEAR + _CHANCE / len(tiles)), 0, 1))
    raised = (profile - profile[rival] >= (profile[peak] - profile[rival]) / 3) & ~flank
    raised[peak] = True
    std = math.sqrt(extra) * clarity**4
    return std, int(raised.sum()), float(offsets[raised].mean())
