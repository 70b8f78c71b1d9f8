"""Receive coils, which stay still: their shading, their noise, and how they fill skipped planes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from mrmend.artifacts.scanner.scene import Scene, log_uniform
from mrmend.core.files import Record
from mrmend.core.geometry import apply_along, interpolation_matrix

_KNOTS = 17  # Along each axis, at which a coil's field is computed.
# Ranges: a coil's distance from the centre, and its reach.
_COIL_MM, _REACH_MM = (130, 190), (70, 150)
_ELEMENTS, _ELEMENT_REACH_MM = 12, 90.0  # Of the array that accelerates the scan.
_WAVELENGTH_MM = 500.0  # A coil's phase turns once over this distance.
_HEAD_MM, _BRAIN_MM = 256.0, 70.0  # The widest field of view that is modelled; a brain's radius.


def draw_shading(random: np.random.Generator, strength: list[float]) -> Record:
    """The places of one to six coils, in mm from the centre, and how far they see."""
    directions = random.normal(size=(random.integers(1, 7), 3))
    directions *= random.uniform(*_COIL_MM) / np.linalg.norm(directions, axis=1, keepdims=True)
    return {
        "coils": directions.tolist(),
        "reach": random.uniform(*_REACH_MM),
        "strength": log_uniform(random, strength),
    }


def apply_shading(
    image: Tensor, scene: Scene, coils: list[list[float]], reach: float, strength: float
) -> Tensor:
    """Shade by the coils' root sum of squares, raised to `strength`, and 1 in the middle."""
    maps = _sensitivities(np.multiply(image.shape, scene.spacing), coils, reach)
    field = strength * np.log(np.linalg.norm(maps, axis=-1))
    return image * _spread(field - field[(_KNOTS // 2,) * 3], image).exp_()


def noise_level(image: Tensor, scene: Scene, unevenness: float) -> Tensor:
    """σ at each voxel once the shading is evened out, to the power `unevenness`.

    It is SENSE's (Pruessmann et al. 1999): highest far from the coils, and where they can hardly
    tell a voxel from the one that folds onto it. Its RMS is 1 in a brain-sized ball in the middle.
    """
    sizes = np.minimum(np.multiply(image.shape, scene.spacing), _HEAD_MM)
    maps, protocol = array_maps(sizes, scene.protocol.seed), scene.protocol
    signal = np.square(np.abs(maps)).sum(-1)
    if protocol.acceleration > 1:
        alias = np.take(maps, (np.arange(_KNOTS) + _KNOTS // 2) % (_KNOTS - 1), protocol.axis)
        signal -= np.abs((maps * alias.conj()).sum(-1)) ** 2 / np.square(np.abs(alias)).sum(-1)
    variance = (signal + 1e-3 * signal.mean()) ** -unevenness
    middle = variance[np.linalg.norm(_points(sizes), axis=-1) <= _BRAIN_MM].mean()
    return _spread(np.log(variance / middle).clip(-2.5, 1.5) / 2, image).exp_()


def unfolding(
    shape: Sequence[int], scene: Scene, mismatch: Sequence[float], like: Tensor
) -> Tensor:
    """`[3, 3, a, b]`: from the true planes k − 1, k and k + 1 to those that shot k gives.

    Along the phase-encoding axis each coil is three Fourier harmonics, so a shot sees a mix of
    three planes, which the array can tell apart (as in SMASH and GRAPPA). If the coils were
    calibrated `mismatch` mm from where they are, some of each plane leaks into the next: a ghost
    half a field of view away.
    """
    sizes, axis = np.multiply(shape, scene.spacing), scene.protocol.axis
    waves = np.exp(2j * np.pi * np.outer(np.linspace(-0.5, 0.5, _KNOTS), [-1, 0, 1]))
    true, assumed = (
        np.tensordot(array_maps(sizes, scene.protocol.seed, shift), waves, (axis, 0))
        for shift in ((0, 0, 0), mismatch)
    )
    first, second = (
        like.new_tensor(_interpolation(n)) for index, n in enumerate(shape) if index != axis
    )
    mix = np.moveaxis(np.linalg.pinv(assumed) @ true, (0, 1), (2, 3))
    return first @ like.new_tensor(mix) @ second.T


def array_maps(sizes: np.ndarray, seed: int, shift: Sequence[float] = (0, 0, 0)) -> np.ndarray:
    """`[knots, knots, knots, coils]`, over a field of view of these `sizes` in mm."""
    random, index = np.random.default_rng([seed, 1]), np.arange(_ELEMENTS)
    heights, turns = np.linspace(-0.5, 0.85, _ELEMENTS), 2.4 * index + random.uniform(0, 7)
    rings = np.sqrt(1 - heights**2)
    helmet = np.column_stack([rings * np.cos(turns), 1.1 * rings * np.sin(turns), heights])
    places = helmet * random.uniform(125, 150) + random.normal(0, 8, helmet.shape) + shift
    return _sensitivities(sizes, places, _ELEMENT_REACH_MM)


def _sensitivities(sizes: np.ndarray, places: ArrayLike, reach: float) -> np.ndarray:
    """Each falls off as a loop's field does along its axis."""
    distances = np.linalg.norm(_points(sizes)[..., None, :] - np.asarray(places), axis=-1)
    return (1 + (distances / reach) ** 2) ** -1.5 * np.exp(2j * np.pi * distances / _WAVELENGTH_MM)


def _points(sizes: np.ndarray) -> np.ndarray:
    lines = [np.linspace(-0.5, 0.5, _KNOTS) * size for size in sizes]
    return np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)


def _interpolation(size: int) -> np.ndarray:
    return interpolation_matrix(np.linspace(0, _KNOTS - 1, size), _KNOTS)


def _spread(field: np.ndarray, like: Tensor) -> Tensor:
    smooth = like.real.new_tensor(field)
    for axis, size in enumerate(like.shape):
        smooth = apply_along(_interpolation(size), smooth, axis)
    return smooth
