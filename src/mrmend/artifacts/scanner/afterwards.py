"""What happens to a magnitude image `[x, y, z]` once it has left the scanner."""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.motion import voxel_map
from mrmend.artifacts.resampling import resample
from mrmend.artifacts.scanner.scene import Scene, log_uniform
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.filters import box
from mrmend.core.shears import along


def draw_zeroed_air(random: np.random.Generator, level: list[float]) -> Record:
    """The intensity below which the surroundings of a voxel count as air."""
    return {"level": random.uniform(level[0], level[1])}


def apply_zeroed_air(volume: Tensor, scene: Scene, level: float) -> Tensor:
    """As some scanners do. The darkest places inside the head go too."""
    return volume * (box(scene.head, 2) > level)


def draw_defacing(random: np.random.Generator, depth: list[float]) -> Record:
    """The cut's slope, and its distance in mm from the head's upper front corner."""
    return {"depth": random.uniform(depth[0], depth[1]), "slope": random.uniform(0.5, 1.5)}


def apply_defacing(volume: Tensor, scene: Scene, depth: float, slope: float) -> Tensor:
    """Zero all that lies below a plane which falls backward from the brow."""
    behind, below = (
        along((end - torch.arange(n, device=volume.device)) * size, axis)
        for axis, (n, end, size) in enumerate(
            zip(volume.shape, scene.extent[:, 1].tolist(), scene.spacing, strict=True)
        )
        if axis
    )
    return volume * (below < depth + slope * behind)


def draw_stripping(random: np.random.Generator, level: list[float]) -> Record:
    """A low level makes the mask generous by a few voxels, and a high one makes it tight."""
    return {"level": random.uniform(level[0], level[1])}


def apply_stripping(volume: Tensor, scene: Scene, level: float) -> Tensor:
    """Keep the brain alone."""
    if scene.brain is None:
        raise MrmendError("`stripping` needs a mask: pass it as `brain`.")
    return volume * (box(scene.brain.to(volume), 3) > level)


def draw_resampling(random: np.random.Generator, degrees: list[float]) -> Record:
    """A turn, which is mostly a pitch, and a shift of less than a voxel."""
    angles = random.uniform(degrees[0], degrees[1], 3) * [1, 0.3, 0.3]
    return {"degrees": angles.tolist(), "translation": random.uniform(-0.5, 0.5, 3).tolist()}


def apply_resampling(
    volume: Tensor, scene: Scene, degrees: list[float], translation: list[float]
) -> Tensor:
    """Trilinear, as when a scan is aligned or conformed. It moves the head."""
    return resample(volume, voxel_map(volume.shape, scene.spacing, degrees, translation), 0.0)


def draw_integers(random: np.random.Generator, levels: list[float]) -> Record:
    """The integer that bright tissue gets."""
    return {"levels": round(log_uniform(random, levels))}


def apply_integers(volume: Tensor, scene: Scene, levels: int) -> Tensor:
    """Round, and keep the scale."""
    return (volume * levels).round_().div_(levels)
