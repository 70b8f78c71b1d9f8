"""The Brain Extraction Tool's algorithm (Smith 2002), with the constants of FSL's `bet2`.

A sphere inside the brain grows, smoothly, until the intensity just inside it drops.
"""

import math

import numba
import numpy as np
from scipy.spatial import KDTree

from mrmend.brainmask.mesh import Mesh, fill, icosphere
from mrmend.core.errors import UnusableScanError
from mrmend.core.geometry import contiguous
from mrmend.scans.volume import Volume

FRACTION = 0.5  # BET's `-f`, at its default.
_ITERATIONS = 1000
_MIN_DEPTH_MM, _MAX_DEPTH_MM = 7.0, 2.0  # How far inward the darkest and brightest are sought.
_CURVED, _FLAT = 1 / 3.33, 1 / 10  # Curvatures, per mm, that are smoothed hard and hardly at all.
# Past this self-intersection, it starts again with a stiffer surface.
_TANGLE_LIMIT, _RERUNS = 4000, 10


def brain_mask(scan: Volume) -> np.ndarray:
    """A boolean mask on the scan's grid. The scan should have no neck."""
    voxels, spacing = contiguous(np.asarray(scan.voxels, np.float32)), np.array(scan.spacing)
    low, high = np.percentile(voxels, [2, 98]).tolist()
    threshold = low + 0.1 * (high - low)
    if not high > low:
        raise UnusableScanError("BET needs a head that fills over 2% of the image")
    centre, radius, median = _brain_sphere(voxels, spacing, low, threshold, high)
    mesh = icosphere()
    start = centre + mesh.vertices * radius / 2
    for rerun in range(_RERUNS + 1):
        stiffening = 10.0 ** (rerun + 1) if rerun else 1.0
        points = _grow(
            start.copy(), mesh.rings, voxels, spacing, low, threshold, median, stiffening
        )
        if not np.isfinite(points).all():
            raise UnusableScanError("BET's surface collapsed")
        if _tangle(points, start, mesh) <= _TANGLE_LIMIT:
            break
    return fill(points / spacing, mesh.triangles, voxels.shape)


def _brain_sphere(
    voxels: np.ndarray, spacing: np.ndarray, low: float, threshold: float, high: float
) -> tuple[np.ndarray, float, float]:
    """The head's centre and radius in mm, and the median intensity within that sphere."""
    head = voxels > threshold
    weights = (np.minimum(voxels, high) - low) * head
    axes = [np.arange(size) * step for size, step in zip(voxels.shape, spacing, strict=True)]
    plane = weights.sum(axis=0, dtype=np.float64)
    profiles = (weights.sum(axis=(1, 2), dtype=np.float64), plane.sum(axis=1), plane.sum(axis=0))
    centre = np.array([np.average(a, weights=p) for a, p in zip(axes, profiles, strict=True)])
    radius = math.cbrt(3 * np.count_nonzero(head) * spacing.prod() / (4 * math.pi))
    x, y, z = np.ix_(*((axis - middle) ** 2 for axis, middle in zip(axes, centre, strict=True)))
    inside = voxels[(z < radius**2 - x - y) & (voxels > low) & (voxels < high)]
    return centre, radius, float(np.median(inside)) if inside.size else high


def _tangle(points: np.ndarray, start: np.ndarray, mesh: Mesh) -> float:
    """Self-intersection: how far apart the vertices that are now close began."""
    edge, first_edge = _mean_edge(points, mesh.rings), _mean_edge(start, mesh.rings)
    a, b = KDTree(points).query_pairs(edge, output_type="ndarray").T
    apart = ~(mesh.rings[a] == b[:, None]).any(axis=1)
    now, then = (np.linalg.norm(p[a[apart]] - p[b[apart]], axis=1) for p in (points, start))
    return float(2 * np.square(now / edge - then / first_edge).sum())


@numba.njit(cache=True, fastmath=True)
def _mean_edge(points: np.ndarray, rings: np.ndarray) -> float:
    total, count = 0.0, 0
    for v in range(len(points)):
        for n in rings[v, : 5 if rings[v, 5] == rings[v, 0] else 6]:
            if n > v:
                x, y = points[n, 0] - points[v, 0], points[n, 1] - points[v, 1]
                z = points[n, 2] - points[v, 2]
                total, count = total + math.sqrt(x * x + y * y + z * z), count + 1
    return total / count


@numba.njit(cache=True, fastmath={"contract", "arcp", "reassoc", "afn"}, error_model="numpy")
def _grow(
    points: np.ndarray,
    rings: np.ndarray,
    voxels: np.ndarray,
    spacing: np.ndarray,
    low: float,
    threshold: float,
    median: float,
    stiffening: float,
) -> np.ndarray:
    """Move all vertices at once, 1,000 times. `stiffening` smooths concave places harder."""
    moved = np.empty_like(points)
    step, level = min(1.0, spacing.min()), FRACTION**0.275
    scale = (1 / spacing[0], 1 / spacing[1], 1 / spacing[2])
    for iteration in range(_ITERATIONS):
        edge = _mean_edge(points, rings)
        boost = 1 + (stiffening - 1) * min(1.0, 4 * (1 - iteration / _ITERATIONS))
        for v in range(len(points)):
            here = (points[v, 0], points[v, 1], points[v, 2])
            (nx, ny, nz), (sx, sy, sz) = _normal_and_pull(points, rings, v)
            along = sx * nx + sy * ny + sz * nz
            curvature = 2 * abs(along) / edge**2
            # (1 + tanh(u)) / 2 is the logistic function of 2u.
            weight = 1 / (
                1 + math.exp(-12 / (_CURVED - _FLAT) * (curvature - (_CURVED + _FLAT) / 2))
            )
            if along > 0:
                weight = min(1.0, weight * boost)
            ratio = _contrast(voxels, scale, here, (nx, ny, nz), step, low, threshold, median)
            outward = (weight - 0.5) * along + (0.1 * edge * (ratio - level) if ratio >= 0 else 0.0)
            moved[v, 0] = here[0] + sx / 2 + outward * nx
            moved[v, 1] = here[1] + sy / 2 + outward * ny
            moved[v, 2] = here[2] + sz / 2 + outward * nz
        points, moved = moved, points
    return points


Vector = tuple[float, float, float]


@numba.njit(inline="always")
def _normal_and_pull(points: np.ndarray, rings: np.ndarray, v: int) -> tuple[Vector, Vector]:
    """The area-weighted unit normal, and the vector to the mean of the neighbours."""
    count = 5 if rings[v, 5] == rings[v, 0] else 6
    x, y, z, last = points[v, 0], points[v, 1], points[v, 2], rings[v, count - 1]
    ax, ay, az = points[last, 0] - x, points[last, 1] - y, points[last, 2] - z
    nx = ny = nz = sx = sy = sz = 0.0
    for place in range(count):
        n = rings[v, place]
        bx, by, bz = points[n, 0] - x, points[n, 1] - y, points[n, 2] - z
        nx, ny, nz = nx + ay * bz - az * by, ny + az * bx - ax * bz, nz + ax * by - ay * bx
        sx, sy, sz, ax, ay, az = sx + bx, sy + by, sz + bz, bx, by, bz
    length = math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30
    return (nx / length, ny / length, nz / length), (sx / count, sy / count, sz / count)


@numba.njit(inline="always")
def _contrast(
    voxels: np.ndarray,
    scale: Vector,
    point: Vector,
    normal: Vector,
    step: float,
    low: float,
    threshold: float,
    median: float,
) -> float:
    """The darkest intensity on an inward ray over the brightest; -1 if the ray leaves the image."""
    x, y, z = point[0] * scale[0] + 0.5, point[1] * scale[1] + 0.5, point[2] * scale[2] + 0.5
    dx, dy, dz = normal[0] * scale[0], normal[1] * scale[1], normal[2] * scale[2]
    nx, ny, nz = voxels.shape
    for end in (1.0, _MIN_DEPTH_MM):
        if not (0 < x - end * dx < nx and 0 < y - end * dy < ny and 0 < z - end * dz < nz):
            return -1.0
    darkest, brightest, depth = median, threshold, 1.0
    while depth <= _MIN_DEPTH_MM:
        value = voxels[
            np.uint32(x - depth * dx), np.uint32(y - depth * dy), np.uint32(z - depth * dz)
        ]
        darkest = min(darkest, value)
        if depth <= _MAX_DEPTH_MM:
            brightest = max(brightest, value)
        depth += step
    return (max(darkest, low) - low) / (min(brightest, median) - low)
