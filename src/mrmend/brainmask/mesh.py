"""The sphere that BET deforms, and the voxels that a closed surface encloses."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage


class Mesh(NamedTuple):
    """`rings[v]` lists a vertex's 5 or 6 neighbours anticlockwise, seen from outside.

    A ring of 5 repeats its first neighbour at the end.
    """

    vertices: np.ndarray
    triangles: np.ndarray
    rings: np.ndarray


@cache
def icosphere(subdivisions: int = 4) -> Mesh:
    """A unit sphere, from an icosahedron whose triangles are quartered again and again."""
    golden = (1 + 5**0.5) / 2
    # Of the two ways to align an icosahedron with the axes, this one reproduces FSL's masks.
    corners = [np.roll([0, a * golden, b], r) for a, b, r in product((-1, 1), (-1, 1), range(3))]
    vertices = np.array(corners) / np.hypot(1, golden)
    near = vertices @ vertices.T > 0.4
    triangles = np.array(
        [
            (a, b, c)
            for a, b, c in product(range(12), repeat=3)
            if a < min(b, c)
            and near[a, b] & near[b, c] & near[a, c]
            and np.linalg.det(vertices[[a, b, c]]) > 0.1
        ]
    )
    for _ in range(subdivisions):
        sides = np.sort(np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=-1), axis=-1)
        edges, which = np.unique(sides.reshape(-1, 2), axis=0, return_inverse=True)
        (a, b, c), (ab, bc, ca) = triangles.T, (len(vertices) + which.reshape(-1, 3)).T
        middles = vertices[edges].sum(axis=1)
        vertices = np.vstack([vertices, middles / np.linalg.norm(middles, axis=1, keepdims=True)])
        quarters = [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
        triangles = np.vstack([np.column_stack(quarter) for quarter in quarters])
    following: list[dict[int, int]] = [{} for _ in vertices]
    for a, b, c in triangles.tolist():
        following[a][b], following[b][c], following[c][a] = c, a, b
    rings = np.empty((len(vertices), 6), np.uint32)
    for ring, after in zip(rings, following, strict=True):
        neighbour = min(after)
        for place in range(6):
            ring[place], neighbour = neighbour, after[neighbour]
    return Mesh(vertices, triangles, rings)


def fill(points: np.ndarray, triangles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The voxels inside a surface, and those that it passes through. `points` are voxel indices."""
    # Beyond the image the surface is flattened onto a margin, so that it stays closed.
    shell = np.zeros(np.array(shape) + 4, bool)
    _draw(shell, points + 2, triangles)
    box = ndimage.find_objects(shell.view(np.uint8))[0]
    box = tuple(slice(part.start - 1, part.stop + 1) for part in box)
    regions, _ = ndimage.label(~shell[box])
    shell[box] = regions != regions[0, 0, 0]
    return shell[2:-2, 2:-2, 2:-2]


@numba.njit(cache=True)
def _draw(shell: np.ndarray, points: np.ndarray, triangles: np.ndarray) -> None:
    nx, ny, nz = shell.shape
    for a, b, c in triangles:
        origin, first, second = points[a], points[b] - points[a], points[c] - points[a]
        steps = 1 + int(
            2 * max(np.abs(first).max(), np.abs(second).max(), np.abs(first - second).max())
        )
        for i in range(steps + 1):
            for j in range(steps + 1 - i):
                x = origin[0] + (i * first[0] + j * second[0]) / steps + 0.5
                y = origin[1] + (i * first[1] + j * second[1]) / steps + 0.5
                z = origin[2] + (i * first[2] + j * second[2]) / steps + 0.5
                shell[
                    min(max(int(x), 1), nx - 2),
                    min(max(int(y), 1), ny - 2),
                    min(max(int(z), 1), nz - 2),
                ] = True
