"""A head that moves while k-space is filled, one plane a shot, through coils that stay still."""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.scanner import coils, head_motion
from mrmend.artifacts.scanner.scene import Scene, log_uniform
from mrmend.artifacts.scanner.shots import Shots
from mrmend.core.files import Record

_READOUT_SECONDS = 1.0  # The part of a shot in which data is taken.
_MAIN_CYCLES = 0.1  # In cycles a mm: the planes within it decide where the head seems to lie.
# A tilted head changes the field, and so the phase, and meets another history of pulses.
_RADIANS_A_DEGREE, _GAIN_A_DEGREE = 0.06, 0.01


def draw(
    random: np.random.Generator, nods: list[int], degrees: list[float], restlessness: list[float]
) -> Record:
    """Either nods of about some `degrees`, or a person who is that many times as restless."""
    nodding = random.random() < 0.55
    return {
        "nods": int(random.integers(nods[0], nods[1], endpoint=True)) * nodding,
        "degrees": log_uniform(random, degrees),
        "restlessness": log_uniform(random, [0.2, 1.5] if nodding else restlessness),
        "swallows": int(random.poisson(2)),
        "mismatch": (random.normal(0, 2, 3) * random.random()).tolist(),
        "seed": int(random.integers(2**31)),
    }


def measured_planes(length: int, scene: Scene) -> np.ndarray:
    """Their signed numbers, in the order of the shots."""
    numbers, protocol = np.arange(length) - length // 2, scene.protocol
    central = 2 * np.abs(numbers) < protocol.calibration
    return numbers[central | (numbers % protocol.acceleration == 0)]


def shot_poses(
    numbers: np.ndarray, extent_mm: float, scene: Scene, seed: int, **habits: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each shot's pose `[n, 6]`, from that in which the head seems to lie; and its sweep."""
    starts = np.arange(len(numbers)) * scene.protocol.shot_seconds
    seconds = starts + np.linspace(0, _READOUT_SECONDS, 3)[:, None]
    first, middle, last = head_motion.poses(seed, seconds, **habits)  # type: ignore[arg-type]
    weights = np.exp(-((numbers / extent_mm / _MAIN_CYCLES) ** 2))
    usual = np.quantile(middle, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return middle - usual, (last - first)[:, :3]


def apply(image: Tensor, scene: Scene, mismatch: list[float], seed: int, **habits: float) -> Tensor:
    """From the complex image `[x, y, z]` of the still head to that of the moving one."""
    axis, length = scene.protocol.axis, image.shape[scene.protocol.axis]
    order = [axis, *(other for other in range(3) if other != axis)]
    y, a, b = (scene.spacing[index] for index in order)
    numbers = measured_planes(length, scene)
    poses, sweeps = shot_poses(numbers, length * y, scene, seed, **habits)
    turns = np.cross(np.eye(3), np.radians(poses[:, None, 3:]))[:, order][:, :, order]
    upset = np.random.default_rng([seed, 1]).normal(size=(3, 2)) @ [
        1j * _RADIANS_A_DEGREE,
        _GAIN_A_DEGREE,
    ]
    gains = np.exp(poses[:, 3:].clip(-10, 10) @ upset)
    shots = Shots(image.movedim(axis, 0), (y, a, b), 3 - order.index(scene.protocol.readout))

    def take(chosen: np.ndarray, offset: int) -> Tensor:
        pose = (turns[chosen], poses[chosen][:, order], sweeps[chosen][:, order])
        planes = shots.planes(numbers[chosen] + offset, *pose)
        return planes.mul_(image.new_tensor(gains[chosen])[:, None, None])

    planes = image.new_zeros(length, *image.movedim(axis, 0).shape[1:])
    skipped = ~np.isin(np.arange(length), numbers % length)
    filling = skipped[(numbers - 1) % length] | skipped[(numbers + 1) % length]
    if not filling.all():
        planes[numbers[~filling]] = take(~filling, 0)
    if filling.any():
        seen = [take(filling, offset) for offset in (-1, 0, 1)]
        mix = coils.unfolding(image.shape, scene, mismatch, image)
        rows = (numbers[filling] + np.array([[-1], [0], [1]])) % length
        shares = skipped[rows] / np.bincount(rows.ravel(), minlength=length)[rows]
        shares[1] = 1
        for row, share, weights in zip(rows, shares, mix, strict=True):
            estimate = (seen[0] * weights[0]).addcmul_(seen[1], weights[1])
            estimate.addcmul_(seen[2], weights[2]).mul_(image.new_tensor(share)[:, None, None])
            planes[row] += estimate
    return torch.fft.ifft(planes, dim=0).roll(length // 2, 0).movedim(0, axis).contiguous()
