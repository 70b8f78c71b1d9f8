"""The brain's tissues, and the smooth field that shades them.

The field is a polynomial, fitted by EM together with a mixture of Gaussians on log intensity (Van
Leemput et al. 1999). Nothing says which tissue is bright, so any contrast will do. Three things
keep anatomy out of the field: the classes' shares vary from place to place, so that a stroke need
not look like the rest; narrow classes count most; and the rim, where white matter is thin and so
reads dark, has a term of its own.

The constants were chosen on ten T1 heads of different scanners and on IXI's, under simulated coils,
noise and strokes.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from numpy.polynomial.legendre import legvander
from scipy import ndimage
from threadpoolctl import threadpool_limits
from torch import Tensor

from mrmend.core.filters import pool, steps_of
from mrmend.core.geometry import Spacing, apply_along, interpolation_matrix

_CELL_MM, _COARSE_MM = 2.0, 4.0  # Of the intensities; of the mask and the field.
_MARGIN_MM = 6.0  # The mask's edge is trusted no nearer than this.
_SHELL_MM, _DEEP_MM = 11.0, 18.0  # Cortex prevails above one depth, white matter below the other.
_SAMPLES, _FEWEST_SAMPLES, _LEAST_ML = 16_000, 1000, 30.0
_DARKEST = 0.01  # Anything darker was stripped or padded.
_ALIKE = 2.0  # In σ of the noise: how far a neighbour may differ and still be averaged in.
_ORDER, _MM_AN_ORDER = 5, 22.0  # A thin slab gets a lower order across it.
# Each stage's order, rounds of EM, penalty on orders above 2, and whether shares are local.
_SCHEDULE = ((1, 6, 0.0, False), (2, 10, 0.0, False), (4, 14, 0.04, False), (5, 24, 0.01, True))
_OVERSTEP = 1.8  # EM converges for steps up to twice its own.
_CLASSES, _NARROWEST, _OUTLIERS = 5, 0.02, 0.005  # A count; a least σ; a flat class's density.
_TRUST = 1.25  # A class weighs its variance to minus this power. At 1, strokes pull the field more.
_REGION_MM, _PRIOR = 16.0, 2.0  # A region with its own shares; the whole brain's, in samples.
_RIM_MM = 6.0  # The rim's term falls by e over this depth.
_OVERSHOOT = 0.25  # How far the field may go beyond its range at the samples, as a share of that.
_FADE_MM = 12.0  # Outside the brain, the field is smoothed over this distance.
# A shaded scan exceeds both. Flat heads reach about 0.04 in each, even noisy or with a stroke.
_SHADED, _TIGHTER = 0.05, 0.06


@dataclass(frozen=True)
class Polynomial:
    """A Legendre series in voxel indices: −1 and 1 lie at `centre` ∓ `radius`."""

    coefficients: np.ndarray
    centre: np.ndarray
    radius: np.ndarray
    limits: tuple[float, float]

    def on(self, indices: list[np.ndarray]) -> np.ndarray:
        """Its values on the grid that has these indices along each axis."""
        values = self.coefficients.astype(np.float32)
        for line, centre, radius in zip(indices, self.centre, self.radius, strict=True):
            terms = legvander((line - centre) / radius, _ORDER).astype(np.float32)
            values = np.tensordot(values, terms, (0, 1))
        return values.clip(*self.limits)


@dataclass(frozen=True)
class Tissues:
    """What `fit` found in one scan."""

    strength: float
    """The RMS of the log field in the brain."""
    tightening: float
    """How much the field lowers the entropy of the brain's log intensities, in nats."""
    levels: tuple[float, float, float]
    """Of CSF, grey and white matter, once the field is divided out."""
    points: np.ndarray
    """`[3, samples]`: the indices of voxels spread evenly through the brain, but for its rim."""
    field: np.ndarray
    """The log field at each of `points`."""
    labels: np.ndarray
    """At each of `points`: 0 for CSF, 1 for grey matter, 2 for white matter."""
    shape: tuple[int, ...]
    spacing: Spacing
    polynomial: Polynomial
    support: np.ndarray
    """Where the polynomial holds, in blocks of about 4 mm."""

    @property
    def is_shaded(self) -> bool:
        """Whether the field is more than anatomy's own, and clearly tightens the classes."""
        return self.strength > _SHADED and self.tightening > _TIGHTER

    @property
    def contrast(self) -> float:
        """The darker over the brighter of grey and white matter: 1 if they cannot be told apart."""
        return min(self.levels[1:]) / max(self.levels[1:])

    def brain_values(self, volume: Tensor) -> Tensor:
        """An even sample of the brain's voxels, from any volume on the same grid."""
        return _block_middles(volume, self.spacing)[torch.from_numpy(self.support)]

    def log_field(self) -> Tensor:
        """On the volume's grid, with a mean of zero in the brain, and levelling off outside it."""
        steps = _block_steps(self.spacing, self.shape)
        sizes = np.multiply(steps, self.spacing)
        blocks = [-(-side // step) for side, step in zip(self.shape, steps, strict=True)]
        inside = np.pad(self.support, [(0, n) for n in np.subtract(blocks, self.support.shape)])
        field = self.polynomial.on([_middles(n, s) for n, s in zip(blocks, steps, strict=True)])
        distance, nearest = ndimage.distance_transform_edt(~inside, sizes, return_indices=True)
        field = field[tuple(nearest)]
        smooth = ndimage.gaussian_filter(field, _FADE_MM / sizes, mode="nearest", truncate=3)
        field += (smooth - field) * (1 - np.exp(-((distance / _FADE_MM) ** 2)))
        fine = torch.from_numpy(field)
        for axis in (2, 1, 0):
            places = (np.arange(self.shape[axis]) + 0.5) / steps[axis] - 0.5
            fine = apply_along(interpolation_matrix(places, blocks[axis]), fine, axis)
        return fine


def fit(volume: Tensor, spacing: Spacing, brain: Tensor) -> Tissues | None:
    """The tissues of a RAS volume with air at 0, or None if `brain` covers too little of it."""
    steps = _block_steps(spacing, volume.shape)
    support = _block_middles(brain, spacing).numpy().copy()
    if support.sum() * math.prod(steps) * math.prod(spacing) < 1000 * _LEAST_ML:
        return None
    points, depths = _sample(support, steps, spacing)
    if points.shape[1] < _FEWEST_SAMPLES:
        return None
    values = _denoised(_neighbourhoods(volume, spacing, points))
    lit = values > _DARKEST
    if lit.sum() < _FEWEST_SAMPLES:
        return None
    points, depths, logs = points[:, lit], depths[lit], np.log(values[lit])

    centre, radius = (points.max(1) + points.min(1)) / 2, (np.ptp(points, axis=1) + 1) / 2
    highest = 2 * radius * spacing // _MM_AN_ORDER
    orders = np.array(
        sorted((p for p in product(range(_ORDER + 1), repeat=3) if sum(p) <= _ORDER), key=sum)
    )
    orders = orders[(orders <= highest).all(1)]
    lines = legvander((points - centre[:, None]) / radius[:, None], _ORDER).astype(np.float32)
    basis = np.stack([lines[0, :, i] * lines[1, :, j] * lines[2, :, k] for i, j, k in orders])
    weights = _fit_field(logs, basis, orders.sum(1), depths, _regions(points, spacing, depths))

    field, coefficients = weights @ basis, np.zeros((_ORDER + 1,) * 3)
    coefficients[tuple(orders.T)] = weights
    slack = _OVERSHOOT * float(np.ptp(field))
    low, high = float(field.min()) - slack, float(field.max()) + slack
    grid = [_middles(n, step) for n, step in zip(support.shape, steps, strict=True)]
    whole = Polynomial(coefficients, centre, radius, (low, high)).on(grid)[support]
    mean = float(whole.mean())
    coefficients[0, 0, 0] -= mean
    field -= mean
    flat = np.exp(logs - field)
    levels = _levels(flat, depths)
    return Tissues(
        strength=float(whole.std()),
        tightening=_entropy(logs) - _entropy(logs - field),
        levels=levels,
        points=points,
        field=field,
        labels=np.abs(flat - np.array(levels)[:, None]).argmin(0),
        shape=tuple(volume.shape),
        spacing=spacing,
        polynomial=Polynomial(coefficients, centre, radius, (low - mean, high - mean)),
        support=support,
    )


def _block_steps(spacing: Spacing, shape: tuple[int, ...]) -> list[int]:
    return np.minimum(steps_of(spacing, _COARSE_MM), shape).tolist()


def _block_middles(volume: Tensor, spacing: Spacing) -> Tensor:
    sides = zip(volume.shape, _block_steps(spacing, volume.shape), strict=True)
    return volume[tuple(slice(step // 2, side // step * step, step) for side, step in sides)]


def _middles(blocks: int, step: int) -> np.ndarray:
    return (np.arange(blocks) + 0.5) * step - 0.5


def _sample(
    support: np.ndarray, steps: list[int], spacing: Spacing
) -> tuple[np.ndarray, np.ndarray]:
    """Voxels spread evenly through the mask but for its rim, and how deep each lies, in mm."""
    (kept,) = ndimage.find_objects(support.astype(np.uint8))
    # A face of the volume that cuts the brain is no surface of it.
    margins = [
        (int(s.start > 0), int(s.stop < n)) for s, n in zip(kept, support.shape, strict=True)
    ]
    padded = np.pad(support[kept], margins)
    if padded.all():
        padded = np.pad(padded, margins := [(1, 1), (1, 1), (0, 0)])
    depth = ndimage.distance_transform_edt(padded, np.multiply(steps, spacing))
    blocks = np.array(np.nonzero(depth > _MARGIN_MM))
    count = min(_SAMPLES, blocks.shape[1] * math.prod(steps))
    blocks = blocks[:, np.arange(count) * blocks.shape[1] // max(1, count)]
    corner = np.array([[s.start - before] for s, (before, _) in zip(kept, margins, strict=True)])
    step = np.array(steps)[:, None]
    within = np.random.default_rng(0).integers(0, step, blocks.shape)
    return (blocks + corner) * step + within, depth[tuple(blocks)]


def _neighbourhoods(volume: Tensor, spacing: Spacing, points: np.ndarray) -> np.ndarray:
    """`[27, samples]`: the means of 3×3×3 cells of about 2 mm around each point."""
    steps = np.minimum(steps_of(spacing, _CELL_MM), volume.shape)
    low = np.maximum(0, points.min(1) - 2 * steps)
    part = volume[tuple(map(slice, low, points.max(1) + 2 * steps, strict=True))]
    cells = np.pad(pool(part, steps.tolist()).numpy(), [(1, 2)] * 3, mode="edge")
    corners = np.ravel_multi_index(tuple((points - low[:, None]) // steps[:, None]), cells.shape)
    _, rows, columns = cells.shape
    offsets = np.dot([rows * columns, columns, 1], np.indices((3, 3, 3)).reshape(3, -1))
    return np.nan_to_num(cells.ravel()[corners + offsets[:, None]], posinf=0, neginf=0)


def _denoised(cells: np.ndarray) -> np.ndarray:
    """Each middle cell, averaged with the neighbours that noise alone may part it from."""
    bend = np.array([1, -2, 1], np.float32) / 6**0.5
    sigma = 1.4826 * np.median(np.abs(np.einsum("i,j,k", bend, bend, bend).ravel() @ cells))
    values = cells[13]
    for _ in range(2):
        weights = 1 / (1 + ((cells - values) / (_ALIKE * sigma + 1e-6)) ** 2) ** 2
        values = (weights * cells).sum(0) / weights.sum(0)
    return values


def _regions(points: np.ndarray, spacing: Spacing, depths: np.ndarray) -> np.ndarray:
    """A number for each point, which it shares with those near it and about as deep."""
    places = np.vstack([points * np.array(spacing)[:, None] // _REGION_MM, depths > _SHELL_MM])
    places = places.astype(int)
    return np.ravel_multi_index(tuple(places), places.max(1) + 1)


# On a busy machine, OpenBLAS's threads would wait for each other a hundred times as long.
@threadpool_limits.wrap(limits=1, user_api="blas")
def _fit_field(
    logs: np.ndarray, basis: np.ndarray, orders: np.ndarray, depths: np.ndarray, regions: np.ndarray
) -> np.ndarray:
    """The weight of each row of `basis`, which are sorted by their `orders`."""
    basis, orders = np.insert(basis, 1, np.exp(-depths / _RIM_MM), 0), np.insert(orders, 1, 1)
    # Made orthonormal in the brain, a term's weight is its RMS there, whatever the brain's shape.
    gram = (basis @ basis.T).astype(float) / len(logs) + 1e-4 * np.eye(len(basis))
    mixing = np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32)
    basis = mixing @ basis
    weights = basis @ logs / len(logs) * (orders <= 1)
    rest = logs - weights @ basis
    means = np.quantile(rest, (np.arange(_CLASSES) + 0.5) / _CLASSES)[:, None].astype(np.float32)
    variances = np.full_like(means, rest.var() / _CLASSES + _NARROWEST**2)
    shares, sizes = np.full_like(means, 1 / _CLASSES), np.bincount(regions)
    for order, rounds, penalty, is_local in _SCHEDULE:
        terms = basis[orders <= order]
        stiffness = 1e-6 + penalty * np.maximum(orders[: len(terms)] - 2, 0) ** 2
        for _ in range(rounds):
            odds = np.exp(np.maximum(-0.5 / variances * (rest - means) ** 2, -30))
            odds *= shares / np.sqrt(2 * np.pi * variances)
            odds /= odds.sum(0) + _OUTLIERS
            counts = odds.sum(1, keepdims=True) + 1e-6
            shares, means = counts / len(rest), (odds @ rest)[:, None] / counts
            if is_local:
                local = np.stack([np.bincount(regions, row) for row in odds]) + _PRIOR * shares
                shares = (local / (sizes + _PRIOR)).astype(np.float32).take(regions, 1)
            gaps = rest - means
            variances = np.maximum((odds * gaps**2).sum(1, keepdims=True) / counts, _NARROWEST**2)
            odds /= variances**_TRUST
            normal = ((terms * odds.sum(0)) @ terms.T).astype(float)
            ridge = stiffness * (normal[0, 0] + 1)
            pull = terms @ (odds * gaps).sum(0) - ridge * weights[: len(terms)]
            weights[: len(terms)] += _OVERSTEP * np.linalg.solve(normal + np.diag(ridge), pull)
            rest = logs - weights @ basis
    return np.delete(weights @ mixing, 1)


def _entropy(logs: np.ndarray) -> float:
    """In nats, but for a constant; at the resolution of the narrowest class."""
    counts = np.bincount(((logs - logs.min()) * 4 / _NARROWEST).astype(int))
    shares = ndimage.gaussian_filter1d(np.pad(counts / len(logs), 8), 2)
    return float(-(shares * np.log(shares + 1e-12)).sum())


def _levels(flat: np.ndarray, depths: np.ndarray) -> tuple[float, float, float]:
    """Of CSF, grey and white matter: a mixture of those three and of their partial volumes.

    Depth tells which is which, and gives the levels that EM starts from.
    """
    shell = flat[depths <= max(_SHELL_MM, np.quantile(depths, 0.1))]
    deep = flat[depths >= min(_DEEP_MM, np.quantile(depths, 0.9))]
    low, middle, high = np.quantile(flat, [0.01, 0.5, 0.99])
    is_fluid_dark = middle - low > high - middle  # Fluid makes the longer tail.
    # The shell holds white matter too, so grey matter starts on the fluid's side of its median.
    csf, rank = (low, 0.35) if is_fluid_dark else (high, 0.65)
    levels = np.array([csf, np.quantile(shell, rank), _mode(deep)])
    counts, edges = np.histogram(flat, 128, (0.8 * low, 1.2 * high))
    centres = (edges[1:] + edges[:-1]) / 2
    # Each row is one component's share of the three tissues; each group has one weight.
    parts = (np.arange(8) + 0.5) / 8
    mixes = np.vstack(
        [np.eye(3), np.c_[parts, 1 - parts, 0 * parts], np.c_[0 * parts, parts, 1 - parts]]
    )
    groups = np.repeat(np.arange(5), [1, 1, 1, 8, 8])
    members = np.bincount(groups)
    shares, variance = np.full(5, 0.2), (0.06 * middle) ** 2
    for _ in range(40):
        gaps = centres - (mixes @ levels)[:, None]
        odds = (shares / members)[groups, None] * np.exp(-0.5 * gaps**2 / variance)
        odds *= counts / (odds.sum(0) + 1e-3)
        totals = odds.sum(1)
        shares = np.bincount(groups, totals) / totals.sum()
        variance = max((odds * gaps**2).sum() / totals.sum(), (_NARROWEST * middle) ** 2)
        levels = np.linalg.solve(
            (mixes.T * totals) @ mixes + np.eye(3), mixes.T @ odds @ centres + levels
        )
    csf, grey, white = np.maximum(levels, _DARKEST).tolist()
    return csf, grey, white


def _mode(values: np.ndarray) -> float:
    """The middle of the narrowest range that holds a third of the values."""
    ranked, third = np.sort(values), len(values) // 3
    start = (ranked[third:] - ranked[: len(ranked) - third]).argmin()
    return float(ranked[start + third // 2])
