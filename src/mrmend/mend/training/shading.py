"""Shaded cubes for the estimator of the bias field."""

import math

import numpy as np
import torch
from nibabel import affines
from scipy.spatial.transform import Rotation
from torch import Tensor

from mrmend.artifacts import bias, gamma
from mrmend.artifacts.settings import Settings
from mrmend.core.filters import box
from mrmend.mend.networks.bias_estimator import ORDER
from mrmend.mend.training import augmentation
from mrmend.quality.thumbnail import SIDE, VOXEL_MM, Thumbnail


def shaded_cube(
    thumbnail: Thumbnail, random: np.random.Generator, settings: Settings, varied: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """A head in a random pose with a field on it, the head without it, and the coefficients."""
    freedom = 2.0 if varied else 1.0
    turn = Rotation.from_rotvec(random.normal(0, 3 * freedom, 3), degrees=True).as_matrix()
    stretch = np.exp(random.normal(0, 0.03 * freedom, 3))
    stretch[0] *= -1 if varied and random.random() < 0.5 else 1
    clean = thumbnail.cube(affines.from_matvec(turn * stretch, random.normal(0, 3 * freedom, 3)))
    clean = _vary(clean, random) if varied else clean
    if random.random() < 0.3:
        clean = gamma.apply(clean, (VOXEL_MM,) * 3, math.exp(random.normal(0, 0.15)))
    if random.random() < 0.25:  # As the repair of noise or motion leaves it.
        clean = torch.lerp(clean, box(clean), random.uniform(0, 0.7))
    drawn = bias.draw(random, settings["bias"]["coefficients"], ORDER)
    coefficients = np.array(drawn["coefficients"]) * random.uniform(0, 1.2)
    shaded = bias.apply(clean, (VOXEL_MM,) * 3, coefficients.tolist(), ORDER)
    if random.random() < 0.4:  # Noise, or what its repair leaves, comes after the field.
        level = random.uniform(0, 0.08)
        mottle = box(torch.randn_like(shaded)).mul_(3 * level)
        shaded = torch.hypot(shaded, shaded.new_tensor(level * random.random())).add_(mottle)
    return shaded, clean, clean.new_tensor(coefficients)


def _vary(cube: Tensor, random: np.random.Generator) -> Tensor:
    """Other contrasts; brighter or darker scalps; stripped, defaced and cropped heads."""
    cube = augmentation.lesions(augmentation.contrast(cube, random), (VOXEL_MM / 3,) * 3, random)
    line = torch.linspace(-128, 128, SIDE, device=cube.device)
    x, y, z = line[:, None, None], line[:, None], line
    outside = ((x / 66) ** 2 + ((y + 8) / 84) ** 2 + ((z - 25) / 62) ** 2 - 1).mul_(8).sigmoid_()
    scalp = 0.0 if random.random() < 0.12 else math.exp(random.normal(0, 0.25))
    cube = cube * (1 + outside * (scalp - 1))
    if random.random() < 0.2:
        cube = cube * (y - z < random.uniform(70, 120))
    if random.random() < 0.4:
        cube = cube * (z > random.uniform(-110, -30))
    return cube
