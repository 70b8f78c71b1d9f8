"""Sampling masks `[ky, kx]`, centred, that keep one sample in `acceleration`.

The constants were set by hand.
"""

import numpy as np

from mrmend.core.errors import unknown_choice

KINDS = ("variable-density", "poisson", "lines")
_SIGMA = 0.3  # Of the Gaussian density, as a share of half of k-space, at an acceleration of 8.
_CENTRE_SHARE = 1 / 16  # Of each side, that is fully sampled.


def make_mask(kind: str, shape: tuple[int, int], acceleration: float, seed: int) -> np.ndarray:
    """Each has a fully sampled centre: a sixteenth of each side, and at least 12 samples."""
    if kind not in KINDS:
        raise unknown_choice("mask", kind, KINDS)
    centre = [min(n, max(12, round(n * _CENTRE_SHARE))) for n in shape]
    if kind == "poisson":
        from sigpy.mri import poisson

        return np.asarray(poisson(shape, acceleration, tuple(centre), seed=seed % 2**32) != 0)
    sigma = _SIGMA * np.sqrt(8 / acceleration)
    return gaussian(
        shape, acceleration, centre, sigma, kind == "lines", np.random.default_rng(seed)
    )


def gaussian(
    shape: tuple[int, int],
    acceleration: float,
    centre: list[int],
    sigma: float,
    lines: bool,
    random: np.random.Generator,
) -> np.ndarray:
    """A full `centre`, and samples or whole `lines` under a Gaussian density."""
    y, x = (np.linspace(-1, 1, n, endpoint=False) for n in shape)
    distance = y[:, None] ** 2 + (np.zeros(1) if lines else x**2)
    # The largest of log density plus Gumbel noise are a draw without replacement.
    priority = random.gumbel(size=distance.shape) - distance / (2 * sigma**2)
    priority[central(priority.shape, centre)] = np.inf
    count = max(1, round(priority.size / acceleration))
    return np.broadcast_to(priority >= np.sort(priority, None)[-count], shape).copy()


def central(shape: tuple[int, ...], sides: list[int]) -> tuple[slice, ...]:
    """The index of a block with these sides, in the middle of an array of this shape."""
    starts = [max(0, n // 2 - side // 2) for n, side in zip(shape, sides, strict=True)]
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))


def calibration_width(mask: np.ndarray) -> int:
    """The side of the largest fully sampled square in the centre."""
    width = 0
    while width < min(mask.shape) and mask[central(mask.shape, [width + 1] * 2)].all():
        width += 1
    return width


def is_complete(mask: np.ndarray) -> bool:
    """Whether nothing is missing but a border of zero padding.

    Where samples are whole numbers, a few measured ones are 0 too.
    """
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    inside = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return bool(inside.mean() > 0.97 and inside.any(0).all() and inside.any(1).all())
