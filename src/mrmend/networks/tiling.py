"""Run a network on a volume of any size, in tiles whose overlap hides their borders."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from mrmend.networks.cells import MULTIPLE

TILE_VOXELS = 2**23  # Keeps a tile's activations near 1 GB.
_HALO = 16  # Voxels of overlap. In a noisy 1 mm head, no voxel then differs by 0.1% at a border.


def in_tiles(volume: Tensor, network: Callable[[Tensor, tuple[slice, ...]], Tensor]) -> Tensor:
    """`network` is given each tile `[x, y, z]`, padded at its ends, and the tile's place."""
    result = volume.new_empty(volume.shape)
    for tile in tiles(volume.shape):
        outer, inner, target = zip(*tile, strict=True)
        padding = [n for side in reversed(volume[outer].shape) for n in (0, -side % MULTIPLE)]
        padded = functional.pad(volume[outer][None, None], padding, mode="replicate")[0, 0]
        result[target] = network(padded, outer)[inner].cpu()
    return result


def tiles(shape: torch.Size) -> list[tuple[tuple[slice, slice, slice], ...]]:
    """For each tile and axis: what is read, the part of that which is kept, and where it goes."""
    counts = [1, 1, 1]

    def sides() -> list[float]:
        return [n / c + _HALO * min(c - 1, 2) for n, c in zip(shape, counts, strict=True)]

    while math.prod(sides()) > TILE_VOXELS:
        counts[max(range(3), key=lambda axis: shape[axis] / counts[axis])] += 1
    spans = []
    for side, count in zip(shape, counts, strict=True):
        step = math.ceil(side / count / MULTIPLE) * MULTIPLE
        ends = [(max(0, a - _HALO), a, min(side, a + step)) for a in range(0, side, step)]
        spans.append([(slice(o, b + _HALO), slice(a - o, b - o), slice(a, b)) for o, a, b in ends])
    return list(itertools.product(*spans))
