"""Small filters on the last three axes of a tensor."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.core.geometry import Spacing


def box(volume: Tensor, passes: int = 1) -> Tensor:
    """The mean of each voxel's 3×3×3 neighbourhood, `passes` times over. Borders repeat."""
    for axis in (-3, -2, -1) * passes:
        inner, total = volume.shape[axis] - 1, volume.clone()
        total.narrow(axis, 1, inner).add_(volume.narrow(axis, 0, inner))
        total.narrow(axis, 0, inner).add_(volume.narrow(axis, 1, inner))
        for end in (0, inner):
            total.narrow(axis, end, 1).add_(volume.narrow(axis, end, 1))
        volume = total
    return volume.mul_(27.0**-passes)


def pool(volume: Tensor, factors: Sequence[int]) -> Tensor:
    """Block means. Voxels past the last whole block are dropped."""
    for axis, factor in zip((-3, -2, -1), factors, strict=True):
        if factor > 1:
            blocks = volume.narrow(axis, 0, volume.shape[axis] // factor * factor)
            first, second, *rest = blocks.unflatten(axis, (-1, factor)).unbind(axis)
            volume = first + second
            for part in rest:
                volume += part
            volume /= factor
    return volume


def steps_of(spacing: Spacing, millimetres: float) -> list[int]:
    """How many voxels along each axis come nearest to this length."""
    return [max(1, round(millimetres / size)) for size in spacing]


def lines_along(volume: Tensor, axis: int, most: int = 4096) -> Tensor:
    """`[lines, length]`: an even sample of at most about `most` lines along `axis`."""
    moved = volume.movedim(axis, 2)
    step = max(1, round((moved.shape[0] * moved.shape[1] / most) ** 0.5))
    return moved[::step, ::step].reshape(-1, moved.shape[2])


def rms(values: Tensor) -> float:
    return float(torch.linalg.vector_norm(values)) / max(1, values.numel()) ** 0.5


def axis_last(spacing: Spacing, axis: int) -> Spacing:
    """The voxel sizes of `volume.movedim(axis, 2)`."""
    first, second = (size for index, size in enumerate(spacing) if index != axis)
    return first, second, spacing[axis]


def spread(coarse: Tensor, shape: Sequence[int]) -> Tensor:
    """The same field of view on a finer grid, by trilinear interpolation."""
    flat = coarse.reshape(1, -1, *coarse.shape[-3:])
    finer = functional.interpolate(flat, tuple(shape), mode="trilinear")
    return finer.view(*coarse.shape[:-3], *shape)


def window(volume: Tensor, starts: Sequence[int], sides: Sequence[int]) -> Tensor:
    """A block, which may reach beyond the volume, where it is filled with zeros."""
    ends = zip(starts[::-1], sides[::-1], volume.shape[::-1], strict=False)
    return functional.pad(volume, [int(n) for a, side, size in ends for n in (-a, a + side - size)])


def bounds(mask: Tensor, margins: Sequence[int] = (0, 0, 0)) -> tuple[slice, ...]:
    """The box around a mask that is not empty, widened as far as the volume allows."""
    values = mask.cpu().numpy()
    plane = np.asarray(values.any(0))
    lines = (np.flatnonzero(line) for line in (values.any((1, 2)), plane.any(1), plane.any(0)))
    return tuple(
        slice(max(0, int(line[0]) - margin), min(size, int(line[-1]) + 1 + margin))
        for line, margin, size in zip(lines, margins, mask.shape, strict=True)
    )
