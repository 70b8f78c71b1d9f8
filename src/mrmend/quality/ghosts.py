"""Ghosts of the head in the air around it."""

import math

import numpy as np
from scipy import ndimage
from torch import Tensor

from mrmend.core.filters import pool, steps_of
from mrmend.core.geometry import Spacing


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
