"""Replays the scanner-style records that mrmend 0.3.0 stored. They have a `phase`, and no protocol.

Their head turns a few times, and shifts a little at every plane: by jerks, drift and tremor.
"""

from itertools import pairwise

import numpy as np
import torch

from mrmend.artifacts.motion import voxel_map
from mrmend.artifacts.resampling import resample
from mrmend.artifacts.scanner.process import FORMS, parameters_of
from mrmend.artifacts.scanner.scene import Protocol, Scene, phase_field
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing

_POSES = (4, 12)  # The range of the number of orientations in one scan.


def apply(image: torch.Tensor, spacing: Spacing, record: Record) -> torch.Tensor:
    """The result may be complex."""
    name, given = record["name"], parameters_of(record)
    if name == "motion":
        return _moved(image, spacing, phase_field(image, record["phase"]), **given)
    if name not in ("anisotropy", "gamma", "bias") and not image.is_complex():
        image = image * phase_field(image, record["phase"])
    scene = Scene(image, spacing, Protocol(given.pop("axis") if name == "ghosting" else 1))
    return FORMS[name][1](image, scene, **({"spikes": [given]} if name == "spike" else given))


def trajectory(size: int, amplitude: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """`[size, 3]` angles and shifts, for each plane of centred k-space."""
    random = np.random.default_rng(seed)

    def jerks(count: int) -> np.ndarray:
        poses = random.normal(size=(count, 3))
        if random.random() < 0.3:  # The head stays where it went, or else it returns.
            poses = poses.cumsum(axis=0) * (4 / count) ** 0.5
            poses -= poses[count // 2].copy()
        return poses[np.searchsorted(np.sort(random.uniform(0, size, count - 1)), np.arange(size))]

    angles = jerks(int(random.integers(*_POSES))) * random.uniform(0, 0.7)
    drift = random.normal(size=(size, 3)).cumsum(axis=0) * (4 / size) ** 0.5
    drift -= drift[size // 2].copy()
    tremor = random.normal(size=(size, 3)) * (0.7 * random.random() ** 2)
    mix = 0.5 * random.random() ** 2
    shifts = (1 - mix) * jerks(int(random.integers(8, 64))) + mix * drift + tremor
    still = np.abs(np.arange(size) - size // 2)[:, None] <= random.integers(1, 2 + size // 25)
    return amplitude * angles * ~still, amplitude * shifts * ~still


def _moved(
    volume: torch.Tensor,
    spacing: Spacing,
    phase: torch.Tensor,
    axis: int,
    amplitude: float,
    seed: int,
) -> torch.Tensor:
    """From a real volume `[x, y, z]` and its `phase` to the complex image that moved."""
    size = volume.shape[axis]
    angles, shifts = trajectory(size, amplitude, seed)
    edges = [0, *(1 + np.flatnonzero(np.diff(angles, axis=0).any(axis=1))), size]
    transform = np.fft.fftshift(np.fft.fft(np.eye(size)), axes=0)
    bands = []
    for start, stop in pairwise(edges):
        turn = voxel_map(volume.shape, spacing, angles[start].tolist(), [0, 0, 0])
        posed = resample(volume, turn, 0.0) if angles[start].any() else volume
        rows = phase.new_tensor(transform[start:stop])
        bands.append(torch.tensordot(rows, posed * phase, ([1], [axis])))
    spectrum = torch.fft.fft2(torch.cat(bands))
    rates = [np.fft.fftfreq(n, s) for n, s in zip(volume.shape, spacing, strict=True)]
    first, second = (index for index in range(3) if index != axis)
    own = np.fft.fftshift(rates[axis]) * shifts[:, axis]
    rows = np.outer(shifts[:, first], rates[first]) + own[:, None]
    columns = np.outer(shifts[:, second], rates[second])
    spectrum *= phase.new_tensor(np.exp(-2j * np.pi * rows))[:, :, None]
    spectrum *= phase.new_tensor(np.exp(-2j * np.pi * columns))[:, None]
    return torch.fft.ifftn(torch.fft.ifftshift(spectrum, 0)).movedim(0, axis).contiguous()
