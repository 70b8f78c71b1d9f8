"""Synthetic heads, different for each seed, for the demo and for tests."""

import numpy as np
from scipy import ndimage

from mrmend.core.geometry import centred_affine
from mrmend.scans.volume import Volume

_FIELD_MM = np.array([192, 232, 232])
# Scalp, muscle, bone, CSF, grey and white matter.
_TISSUES = {"T1": (950, 400, 50, 110, 440, 680), "T2": (600, 200, 50, 950, 480, 330)}


def phantom(seed: int, voxel_mm: float = 2.0, contrast: str = "T1") -> tuple[Volume, np.ndarray]:
    """A head on a neck, with Rician noise, and the mask of its brain.

    From outside in: scalp, skull, CSF, folded cortex, white matter, deep nuclei and ventricles.
    """
    random = np.random.default_rng(seed)
    scalp, muscle, bone, csf, grey, white = map(float, _TISSUES[contrast])
    shape = tuple(np.round(_FIELD_MM / voxel_mm).astype(int))
    affine = centred_affine(shape, (voxel_mm,) * 3)
    x, y, z = (
        (voxel_mm * index + affine[axis, 3] + random.uniform(-4, 4)).astype(np.float32)
        for axis, index in enumerate(np.ogrid[: shape[0], : shape[1], : shape[2]])
    )
    tilt = random.uniform(-0.15, 0.15)
    y, z = y * np.cos(tilt) - z * np.sin(tilt), y * np.sin(tilt) + z * np.cos(tilt) - 18

    def texture(scale_mm: float) -> np.ndarray:
        noise = random.standard_normal(shape, dtype=np.float32)
        smooth = ndimage.gaussian_filter(noise, scale_mm / voxel_mm, mode="wrap", truncate=3)
        return smooth / smooth.std()

    def depth(centre: tuple[float, ...], radii: np.ndarray) -> np.ndarray:
        """About how many mm inside an ellipsoid each voxel is. Its twin is mirrored in x."""
        scaled = [(v - c) / r for v, c, r in zip((np.abs(x), y, z), centre, radii, strict=True)]
        return (1 - np.sqrt(sum(v**2 for v in scaled))) * radii.min()

    image = np.zeros(shape, np.float32)

    def paint(inside_mm: np.ndarray, value: float | np.ndarray) -> None:
        """Cover the image where `inside_mm` is positive, with partial volumes at the edge."""
        image[:] += np.clip(inside_mm / voxel_mm + 0.5, 0, 1) * (value - image)

    radii = np.array([66.0, 83.0, 60.0]) * random.uniform(0.93, 1.05, 3)
    brain = depth((0, 0, 0), radii) + 0.9 * texture(14)
    tissue = random.uniform(0.93, 1.07, 2)
    neck = np.minimum(random.uniform(46, 54) - np.hypot(x, 0.9 * (y + 8)), -z - 20)
    paint(np.maximum(brain + random.uniform(12, 15), neck), scalp)
    paint(neck - 5, muscle + 50 * texture(4))
    paint(brain + 7.5, bone)
    paint(brain + 2.5, csf)
    # Sulci lie where a smooth random field crosses zero, down to 20 mm; one more parts the halves.
    sulci = np.maximum(7 * np.abs(texture(6)), brain - 20) - random.uniform(0.3, 0.9)
    surface = np.minimum(np.minimum(brain, sulci), np.maximum(np.abs(x) - 1, brain - 35))
    paint(surface, grey * tissue[0])
    paint(surface - 2.8, white * tissue[1] + 12 * texture(3))
    paint(depth((20, 2, -8), np.array([9.0, 17.0, 10.0])), (grey + white) / 2)
    paint(depth((10, -4, 8), np.array([5.5, 28.0, 8.0]) * random.uniform(0.8, 1.4)), csf)

    image *= np.exp(random.normal(0, 0.0006) * x + random.normal(0, 0.0006) * y)
    real, imaginary = random.uniform(6, 11) * random.standard_normal((2, *shape), dtype=np.float32)
    return Volume(np.hypot(image + real, imaginary).round().astype(np.int16), affine), brain > 0
