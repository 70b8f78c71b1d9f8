"""Make one scanner's scans look like many scanners', and like patients'.

The ranges were set by hand, to span the scanners of docs/model-card.md.
"""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.scanner import faults
from mrmend.artifacts.scanner.scene import Protocol, Scene
from mrmend.core.filters import box
from mrmend.core.geometry import Spacing, apply_along, filter_matrix

# Intensities, as shares of bright tissue.
_KNOTS = np.array([0, 0.08, 0.2, 0.35, 0.5, 0.7, 1.0, 2.0])


def contrast(volume: Tensor, random: np.random.Generator, inverted: float = 0.12) -> Tensor:
    """A random curve on the intensities. With the chance `inverted`, it need not rise."""
    slopes = np.exp(random.normal(0, 0.35, len(_KNOTS) - 1))
    if random.random() < inverted:
        slopes[1:5] *= [2.5, *random.uniform([-0.6, -0.8, -1], [1, 0, 1])]
    levels = np.concatenate([[0], (slopes * np.diff(_KNOTS)).cumsum()]).clip(0.0)
    slopes = np.diff(levels) / np.diff(_KNOTS) / max(0.5, levels[:-1].max())
    result = volume * slopes[0]
    for knot, bend in zip(_KNOTS[1:-1], np.diff(slopes), strict=True):
        result.add_((volume - knot).clamp_(min=0), alpha=bend)
    return result.clamp_(min=0)


def lesions(volume: Tensor, spacing: Spacing, random: np.random.Generator) -> Tensor:
    """Dark and bright ellipsoids, 3 to 16 mm across, which a repair has to keep."""
    volume = volume.clone()
    for _ in range(random.integers(0, 2 + volume.numel() // 30000)):
        radii = random.uniform(1.5, 6) * random.uniform(0.75, 1.35, 3) / spacing
        centre = random.uniform(0, volume.shape)
        near = tuple(
            slice(max(0, int(c - r - 1)), int(c + r + 2))
            for c, r in zip(centre, radii, strict=True)
        )
        part = volume[near]
        offsets = np.indices(part.shape).T + [side.start for side in near] - centre
        depth = (1 - np.linalg.norm(offsets / radii, axis=-1).T) * radii.mean()
        inside = part.new_tensor((0.5 + depth * random.uniform(0.7, 3)).clip(0, 1))
        part.mul_(1 + inside * random.uniform(-0.9, 0.9))
    return volume


def scanner_look(volume: Tensor, spacing: Spacing, random: np.random.Generator) -> Tensor:
    """Another contrast and gain, lesions, Gibbs ringing, and noise in place of zero padding."""
    if random.random() < 0.7:
        volume = contrast(volume, random)
    volume = lesions(volume, spacing, random) * random.uniform(0.6, 1.4)
    if random.random() < 0.2:
        for axis, size in enumerate(volume.shape):
            kept = np.abs(np.arange(size) - size // 2) <= size * random.uniform(0.3, 0.6)
            volume = apply_along(filter_matrix(kept), volume, axis)
    if random.random() < 0.6:
        drawn = faults.draw_noise(random, [0.003, 0.02])
        scene = Scene(volume, spacing, Protocol())
        volume = faults.apply_noise(
            torch.complex(volume, 0 * volume), scene, drawn["std"], drawn["seed"]
        )
    return volume.abs()


def tissue(volume: Tensor, random: np.random.Generator) -> Tensor:
    """A mask like that with which some scanners and tools zero the air."""
    return box(volume, 2) > random.uniform(0.03, 0.12)
