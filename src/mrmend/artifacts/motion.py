"""Sudden rigid moves during the acquisition (Shaw et al. 2019).

Each move gives another pose of the head. k-space is filled along the last axis, one band for each
pose, and the band with the centre of k-space keeps the original pose. The real part is kept.
"""

from itertools import pairwise

import numpy as np
import torch

from mrmend.artifacts.resampling import resample
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, apply_along, centred_affine, filter_matrix

_JITTER = 0.3  # TorchIO's: how far a move's time may stray, as a share of the interval.
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def draw(
    random: np.random.Generator, degrees: list[float], translation: list[float], num_transforms: int
) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    shape = (num_transforms, 3)
    times = np.arange(1, num_transforms + 1) + random.uniform(-_JITTER, _JITTER, num_transforms)
    return {
        "degrees": random.uniform(degrees[0], degrees[1], shape).tolist(),
        "translation": random.uniform(translation[0], translation[1], shape).tolist(),
        "times": (times / (num_transforms + 1)).tolist(),
    }


def voxel_map(
    shape: tuple[int, ...], spacing: Spacing, degrees: list[float], translation: list[float]
) -> np.ndarray:
    """The 4×4 map from a voxel of the moved volume to where it lies in the original.

    Angles and millimetres follow ITK: LPS axes, turned about y, then x, then z.
    """
    move = np.eye(4)
    for axis in (1, 0, 2):
        cos, sin = np.cos(np.radians(degrees[axis])), np.sin(np.radians(degrees[axis]))
        plane = [(axis + 1) % 3, (axis + 2) % 3]
        turn = np.eye(4)
        turn[np.ix_(plane, plane)] = [[cos, -sin], [sin, cos]]
        move = turn @ move
    move[:3, 3] = translation
    to_world = _RAS_TO_LPS @ centred_affine(shape, spacing)
    return np.linalg.inv(to_world) @ move @ to_world


def bands(size: int, times: list[float]) -> list[slice]:
    """The planes of centred k-space that each pose fills, the original pose first."""
    edges = [0, *(int(size * time) for time in times), size]
    spans = [slice(start, stop) for start, stop in pairwise(edges)]
    middle = next((index for index, time in enumerate(times) if time > 0.5), len(times))
    spans[0], spans[middle] = spans[middle], spans[0]
    return spans


def apply(
    volume: torch.Tensor,
    spacing: Spacing,
    degrees: list[list[float]],
    translation: list[list[float]],
    times: list[float],
) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    # The bands sum to the identity, so only each pose's difference from the original is filtered.
    size, background, result = volume.shape[2], float(volume.min()), volume
    for band, angles, shift in zip(bands(size, times)[1:], degrees, translation, strict=True):
        response = np.zeros(size)
        response[band] = 1
        moved = resample(volume, voxel_map(volume.shape, spacing, angles, shift), background)
        result = apply_along(filter_matrix(response), moved.sub_(volume), 2).add_(result)
    return result
