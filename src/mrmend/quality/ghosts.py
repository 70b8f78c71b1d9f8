"""Ghosts: shifted copies of the head. They show as echoes, as a comb in k-space, and in the air."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.artifacts.ghosting import response
from mrmend.core.files import Record
from mrmend.core.filters import box, pool, steps_of
from mrmend.core.geometry import Spacing, apply_along, filter_matrix
from mrmend.core.shears import along

# Shares of the head's amplitude. Set by hand: a ghost of the scalp that shows in white matter, and
# one that is as strong as the contrast between grey and white.
DOUBTFUL, BAD = 0.02, 0.12

# For `measure`. Set by hand, on simulated ghosts and other faults in the training heads.
_VOXEL_MM, _MOST_VOXELS = 2.0, 2.5e6
_NEAREST_MM, _SLOPE = 14.0, 0.6  # The least shift, and the tangent of its largest angle to an axis.
_EDGE = 0.06  # Detail of a lower RMS is mostly noise, which casts no echo.
_CALMEST = 0.01  # The least local RMS of the detail, so that no voxel has too much weight.
_TISSUE = 0.05  # The same when an echo is sized: in the air, noise hides part of a faint one.
_MOST_ECHOES, _MOST_COUNTED, _BLOCK = 200, 10, 8  # Two counts, and a block's side in voxels.
_CLEAR, _IN_LINE = 2.4, 1.4  # An echo's height over the highest in its surroundings.

# For `find_comb`. Set by hand, on TorchIO's ghosts in IXI heads and in 1 mm heads.
_MOST_GHOSTS, _FEWEST_TEETH = 16, 3  # A comb's longest period, in planes, and fewest teeth.
_SIGNIFICANCE, _SHALLOWEST = 7.0, 0.04  # The least t-value, and the least share lost at a tooth.
_DEEPEST = 0.998  # A share. A plane that has lost all cannot be divided back.


class Comb(NamedTuple):
    """Along `axis`, one plane of k-space in `num_ghosts` has lost the share `intensity`."""

    axis: int
    num_ghosts: int
    intensity: float


class Detail(NamedTuple):
    """An image's fine `detail`, the part of it that lies on `edges`, and its local `variance`.

    The variance is infinite where the image was masked out.
    """

    detail: Tensor
    edges: Tensor
    variance: Tensor

    @classmethod
    def of(cls, image: Tensor) -> Detail:
        masked = box((image == 0).float()) >= 0.3
        detail = (image - box(image)).masked_fill_(masked, 0)
        energy = box(detail.square())
        edges = detail * energy / (energy + _EDGE**2)
        return cls(detail, edges, box(energy).masked_fill_(masked, math.inf))

    @property
    def weights(self) -> Tensor:
        """Each voxel's weight in a fit of an echo's amplitude."""
        return (self.variance + _TISSUE**2).reciprocal_()


def measure(volume: Tensor, spacing: Spacing, brain: Tensor) -> tuple[float, Record]:
    """The ghosts' joint amplitude, as a share of the head's; the clearest's `axis` and `shift_mm`.

    The whole head casts ghosts, so `brain` is not used.
    """
    amplitude, shifts = find_echoes(volume, spacing)
    if not len(shifts):
        return 0.0, {"axis": None, "shift_mm": None}
    axis, length = int(np.abs(shifts[0]).argmax()), float(np.linalg.norm(shifts[0]))
    return amplitude, {"axis": axis, "shift_mm": length}


def echo_steps(volume: Tensor, spacing: Spacing) -> list[int]:
    """The sides of the blocks of voxels in whose means echoes are sought."""
    millimetres = max(_VOXEL_MM, (volume.numel() * math.prod(spacing) / _MOST_VOXELS) ** (1 / 3))
    return [min(pair) for pair in zip(steps_of(spacing, millimetres), volume.shape, strict=True)]


def find_echoes(volume: Tensor, spacing: Spacing) -> tuple[float, np.ndarray]:
    """The ghosts' joint amplitude; and their shifts in mm, `[ghosts, 3]`, clearest first.

    A ghost is an echo: the image's detail correlates with its own edges, at one sharp shift. An
    echo that is not clear of its surroundings counts for a small part of its amplitude.
    """
    steps = echo_steps(volume, spacing)
    parts, sizes = Detail.of(pool(volume, steps)), np.multiply(steps, spacing)
    lags, isolation = _echoes(parts.detail, parts.edges, 1 / (parts.variance + _CALMEST**2), sizes)
    if not len(lags):
        return 0.0, lags
    clarity = min(1.0, max(0.0, isolation[0] - 1) / (_CLEAR - 1)) ** 4
    # Once one ghost is sure, others in line with it need less evidence.
    aside = np.linalg.norm(np.cross(lags, lags[0] / np.linalg.norm(lags[0])), axis=1)
    in_line = (aside < 1.5 + 0.04 * np.linalg.norm(lags, axis=1)) & (isolation > _IN_LINE)
    counted = (isolation >= _CLEAR) | (in_line & (clarity == 1))
    counted[0] = True
    lags, weights = lags[counted][:_MOST_COUNTED], parts.weights
    power = sum(
        _power(parts.detail, parts.edges, weights, np.rint(lag).astype(int)) for lag in lags
    )
    return float(clarity * math.sqrt(power)), lags * sizes


def _echoes(
    detail: Tensor, edges: Tensor, weights: Tensor, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shifts in voxels, clearest first; and each one's score over the highest around it.

    The weights favour calm regions, so that what counts is the ghost of a strong edge in white
    matter, or in the air if there is any. Anatomy gives broad peaks, and cuts give ridges.
    """

    def correlation(target: Tensor, source: Tensor) -> Tensor:
        product = torch.fft.rfftn(target).mul_(torch.fft.rfftn(source).conj())
        return torch.fft.irfftn(product, detail.shape)

    shape = np.array(detail.shape)
    evidence = correlation(weights, detail * edges)
    evidence.clamp_(min=0.05 * abs(float(evidence.mean())) + 1e-12)
    signed = correlation(detail * weights, edges).div_(evidence.sqrt_())
    scores = signed.abs()
    x, y, z = (
        along(torch.fft.fftfreq(n, 1 / n / sizes[i]).square(), i) for i, n in enumerate(shape)
    )
    longest = torch.maximum(torch.maximum(x, y), z)
    allowed = (longest > _NEAREST_MM**2) & (x + y + z < (1 + _SLOPE**2) * longest)
    salience = (scores / box(scores, 3).add_(1e-9).sqrt_()).mul_(allowed).flatten()
    top = salience.topk(min(_MOST_ECHOES, len(salience)))
    points = np.column_stack(np.unravel_index(top.indices[top.values > 0].numpy(), detail.shape))
    offsets = np.indices((11, 11, 11)).reshape(3, -1).T - 5
    offsets = offsets[(np.abs(offsets) <= (shape - 1) // 2).all(1)]
    radius = np.linalg.norm(offsets, axis=1)
    if radius.max() < 3:
        return points[:0], np.zeros(0)
    near = scores.numpy()[tuple(np.moveaxis((points[:, None] + offsets) % shape, -1, 0))]
    peak = near[:, radius < 3].max(1) == near[:, len(offsets) // 2]
    isolation = near[:, len(offsets) // 2] / (near[:, (radius >= 3) & (radius <= 5)].max(1) + 1e-9)
    order = np.flatnonzero(peak)[np.argsort(-isolation[peak])]
    points, units = points[order], np.eye(3, dtype=int)
    before, middle, after = (
        signed.numpy()[tuple(np.moveaxis((points[:, None] + step * units) % shape, -1, 0))]
        for step in (-1, 0, 1)
    )
    vertex = ((after - before) / (2 * (2 * middle - before - after) + 1e-20)).clip(-0.49, 0.49)
    return (points + shape // 2) % shape - shape // 2 + vertex, isolation[order]


def _power(detail: Tensor, edges: Tensor, weights: Tensor, lag: np.ndarray) -> float:
    """An echo's mean square amplitude. In a magnitude, its sign varies with the image's phase.

    The amplitude is fitted in small blocks. Products of neighbours' fits hold none of their noise.
    """
    shift, sides = (lag.tolist(), (0, 1, 2)), np.minimum(_BLOCK, detail.shape).tolist()
    moment = pool(edges.roll(*shift).mul_(detail).mul_(weights), sides)
    evidence = pool((edges * detail).roll(*shift).mul_(weights), sides)

    def products(blocks: Tensor) -> float:
        pairs = (blocks.movedim(axis, 0) for axis in range(3))
        return sum(float((each[1:] * each[:-1]).sum()) for each in pairs)

    return max(0.0, products(moment) / (products(evidence) + 1e-20))


def ghosts_in_air(volume: Tensor, spacing: Spacing) -> list[tuple[float, int]]:
    """For each axis, and with it: the RMS signal that air gains by lying in line with the head."""
    steps = steps_of(spacing, 4.0)
    tissue, energy = pool(volume, steps).numpy() > 0.15, pool(volume.square(), steps).numpy()
    air = ~ndimage.binary_dilation(ndimage.binary_fill_holes(tissue), iterations=2)
    levels = []
    for axis in range(3):
        in_line = tissue.sum(axis, keepdims=True) >= 8
        parts = [energy[air & side & (energy > 0)] for side in (in_line, ~in_line)]
        # Where nearly all air is masked out, what is left of it is dark tissue.
        seen = len(parts[0]) > max(50, 0.15 * (air & in_line).sum()) and len(parts[1]) > 50
        extra = np.median(parts[0]) - np.median(parts[1]) if seen else 0
        levels.append((math.sqrt(max(0, extra)), axis))
    return levels


def find_comb(volume: Tensor) -> Comb | None:
    """The comb of weakened planes along an axis of the array, if there is one."""
    samples = [_whitened(volume, axis) for axis in range(3)]
    score, ghosts, axis = max((*_comb(sample), axis) for axis, sample in enumerate(samples))
    if score < _SIGNIFICANCE:
        return None
    intensity = _intensity(samples[axis], ghosts)
    return None if intensity < _SHALLOWEST else Comb(axis, ghosts, intensity)


def comb_factors(size: int, ghosts: int, intensity: float) -> np.ndarray:
    """The response of a real image: the mean of each plane's factor and its mirror's."""
    factors = response(size, ghosts, intensity)
    return (factors + factors[(2 * (size // 2) - np.arange(size)) % size]) / 2


def split_by_teeth(lines: Tensor, ghosts: int) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """`[3, voxels]`: the lines, and what they hold in the planes that lose each share of the depth.

    Also those two shares, and the number of planes that lose each.
    """
    teeth, shares = 1 - comb_factors(lines.shape[2], ghosts, 1.0), np.array([0.5, 1.0])
    counts = np.array([np.count_nonzero(teeth == share) for share in shares])
    combs = [apply_along(filter_matrix(1.0 * (teeth == share)), lines, 2) for share in shares]
    return torch.stack([lines, *combs]).flatten(1).double(), shares, counts


def _whitened(volume: Tensor, axis: int) -> Tensor:
    """A sample of lines along `axis`, differenced along all three, which flattens the spectrum."""
    moved = volume.movedim(axis, 2)
    step = max(2, round((moved.shape[0] * moved.shape[1] / 4096) ** 0.5))
    rows = moved[1::step] - moved[:-1:step]
    lines = rows[:, 1::step] - rows[:, :-1:step]
    return lines - lines.roll(1, 2)


def _comb(lines: Tensor) -> tuple[float, int]:
    """The best comb's t-value, and its period. Each plane is compared with its neighbours."""
    size = lines.shape[2]
    power = torch.fft.rfft(lines)[..., 1:].abs().square_().flatten(0, 1)
    power /= power.mean(1, keepdim=True) + 0.1 * power.mean() + 1e-20
    gain = 4 * np.sin(np.pi * np.arange(1, size // 2 + 1) / size) ** 2
    profile = np.log(power.mean(0).numpy() / gain + 1e-12)
    bends = np.diff(profile, 2)[1:]
    best = (0.0, 0)
    for ghosts in range(2, min(_MOST_GHOSTS, size // (2 * _FEWEST_TEETH)) + 1):
        teeth = (1 - np.fft.ifftshift(comb_factors(size, ghosts, 1.0)))[1 : size // 2 + 1]
        pattern = np.diff(teeth, 2)[1:]
        if not pattern.any():
            continue
        depth = -float(pattern @ bends / (pattern @ pattern))
        scatter = float(np.abs(bends + depth * pattern).mean()) + 0.005
        best = max(best, (depth * float(np.linalg.norm(pattern)) / scatter / 1.7, ghosts))
    return best


def _intensity(lines: Tensor, ghosts: int) -> float:
    """The likeliest depth, if restored voxels are Gaussian with the variance of their region."""
    (parts, shares, counts), restored = split_by_teeth(lines, ghosts), lines
    floor, intensity = 1e-9 * float(lines.square().mean()), 0.0
    for _ in range(8):
        variance = box(restored.square(), 2).flatten() + floor
        gram = ((parts / variance) @ parts.T).numpy() / lines[..., 0].numel()

        def cost(depth: float, gram: np.ndarray = gram) -> float:
            gains = 1 / (1 - shares * depth)
            mix = np.array([1, *(gains - 1)])
            return float(mix @ gram @ mix / 2 - counts @ np.log(gains))

        intensity = float(minimize_scalar(cost, bounds=(0, _DEEPEST), options={"xatol": 1e-6}).x)
        mix = np.array([1, *(1 / (1 - shares * intensity) - 1)])
        restored = (parts.new_tensor(mix) @ parts).view(lines.shape).float()
    return intensity
