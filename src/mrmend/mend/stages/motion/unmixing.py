"""Solve for a head, and refine its poses, from bands of k-space that show it in several poses.

In a real-valued image, each move replaces half of every coefficient beyond its edge:

    y = x + Σ_j H_j (T_j x - x) / 2,    H_j keeping the planes with |f| ≥ edge_j.

Any poses allow some solution. But the air is empty, so wrong poses need a larger change of head.

`mrmend.mend.stages.base` says where the constants come from.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.resampling import resample
from mrmend.core.filters import box
from mrmend.core.geometry import Spacing
from mrmend.mend.stages.motion.registration import NUDGE, SHIFT_MM, pose_map

_ROUND_ITERATIONS, _PROBE_ITERATIONS = 8, 6  # Of least squares, for a step and for a trial.
_SETTLED, _PROBE = 0.03, 0.6  # In degrees or mm: a step that ends it; a trial's offset.
_LEAST_SIGNAL = 0.25  # The share of a squared misfit that is never put down to noise.


class Move(NamedTuple):
    """From the plane `edge` outward, k-space shows the head in `pose`: see `registration`."""

    edge: int
    pose: np.ndarray


class Unmixing:
    """Fits the planes of `data` below `stop`, by changing `head` mostly where it is bright."""

    def __init__(
        self, data: Tensor, head: Tensor, spacing: Spacing, moves: list[Move], stop: int
    ) -> None:
        self.head, self.spacing, self.moves = head, spacing, moves
        self.data = torch.fft.rfft(data)[..., :stop]
        self.halves = [(torch.arange(self.data.shape[2]) >= move.edge) / 2 for move in moves]
        self.own = 1 - torch.stack(self.halves).sum(0)
        self.freedom = box(head.clamp(0, 0.3)).add_(0.002)

    def refine_poses(self, rounds: int) -> list[Move]:
        """Gauss-Newton on the head and the poses together.

        Far from the answer its steps are too short, so one that continues the last is lengthened.
        """
        solution, _ = self._fit(_ROUND_ITERATIONS // 2)
        last = np.zeros((len(self.moves), 6))
        for _ in range(rounds):
            solution, steps = self._fit(_ROUND_ITERATIONS, self._slopes(solution))
            steps = steps.reshape(-1, 6)
            onward = (steps * last).sum(1) / (np.square(last).sum(1) + 1e-9)
            changes, last = steps * (1 + 3 * onward.clip(0, 0.7))[:, None], steps
            self.moves = [
                Move(m.edge, m.pose + c) for m, c in zip(self.moves, changes, strict=True)
            ]
            if np.abs(changes).max() < _SETTLED:
                break
        return self.moves

    def solve(self, iterations: int) -> Tensor:
        """The head `[x, y, z]` that fits the data best, with the poses held still."""
        return self._fit(iterations)[0]

    def sharpness(self, noise: Tensor) -> float:
        """The misfit with the last pose a little off, over that with it as found.

        A true pose is a sharp minimum. Around a false one, the ratio is near 1. `noise` is a sample
        of the data's, whose misfit is taken out of both.
        """
        pose, alone = self.moves[-1].pose, copy.copy(self)
        alone.head, alone.data = 0 * noise, torch.fft.rfft(noise)[..., : self.data.shape[2]]
        floor = alone._misfit(pose) ** 2 if noise.any() else 0.0
        off, found = (self._misfit(each) ** 2 for each in (pose + _PROBE, pose))
        return math.sqrt(
            max(0, 1 + (off - found) / max(found - floor, _LEAST_SIGNAL * found, 1e-20))
        )

    def choose_wave(self) -> None:
        """A narrow band also matches when shifted by whole waves. Take the shift that fits best."""
        edge, pose = self.moves[-1]
        wave = np.eye(6)[5] * self.head.shape[2] * self.spacing[2] / (edge + 2)
        poses = [pose + count * wave for count in range(-4, 5)]
        poses = [each for each in poses if abs(each[5]) <= max(SHIFT_MM, abs(pose[5]))]
        self.moves = [*self.moves[:-1], Move(edge, min(poses, key=self._misfit))]

    def _misfit(self, last_pose: np.ndarray) -> float:
        trial = copy.copy(self)
        trial.moves = [*self.moves[:-1], Move(self.moves[-1].edge, last_pose)]
        return float((_flat(self.data) - trial._acquire(trial.solve(_PROBE_ITERATIONS))).norm())

    def _spectrum(self, volume: Tensor, pose: np.ndarray | None = None) -> Tensor:
        if pose is not None:
            volume = resample(volume, pose_map(volume.shape, self.spacing, pose), 0.0)
        return torch.fft.rfft(volume)[..., : self.data.shape[2]]

    def _acquire(self, volume: Tensor) -> Tensor:
        total = self._spectrum(volume) * self.own
        for half, move in zip(self.halves, self.moves, strict=True):
            total += self._spectrum(volume, move.pose).mul_(half)
        return _flat(total)

    def _spread_back(self, values: Tensor) -> Tensor:
        spectrum, size = torch.view_as_complex(values.view(*self.data.shape, 2)), self.head.shape[2]
        total = torch.fft.irfft(spectrum * self.own, size)
        for half, move in zip(self.halves, self.moves, strict=True):
            back = np.linalg.inv(pose_map(total.shape, self.spacing, move.pose))
            total += resample(torch.fft.irfft(spectrum * half, size), back, 0.0)
        return total

    def _slopes(self, volume: Tensor) -> Tensor:
        """`[6 × moves, values]`: how the data change with each angle and shift."""
        rows = []
        for half, (_, pose) in zip(self.halves, self.moves, strict=True):
            still = self._spectrum(volume, pose)
            nudged = (self._spectrum(volume, pose + NUDGE * unit) for unit in np.eye(6))
            rows += [_flat((moved - still) * (half / NUDGE)) for moved in nudged]
        return torch.stack(rows)

    def _fit(self, iterations: int, slopes: Tensor | None = None) -> tuple[Tensor, np.ndarray]:
        """Least squares. Whatever the `slopes` can explain is left to them, as a step in the poses.

        The adjoint of a resampling is taken as the inverse move. That is not exact, so each
        direction is made orthogonal to the last in the data's space, and the residual cannot grow.
        """
        rows = torch.zeros(0, 2 * self.data.numel()) if slopes is None else slopes
        inverse = torch.linalg.pinv(rows @ rows.T, hermitian=True)

        def apart(values: Tensor) -> tuple[Tensor, Tensor]:
            steps = inverse @ (rows @ values)
            return values.addmv(rows.T, steps, alpha=-1), steps

        head = self.head.clone()
        residual, steps = apart(_flat(self.data) - self._acquire(head))
        last: list[Tensor] = []
        for _ in range(iterations):
            direction = self._spread_back(residual).mul_(self.freedom)
            trial = [direction, *apart(self._acquire(direction))]
            if last:
                overlap = float(trial[1] @ last[1])
                trial = [new.sub_(old, alpha=overlap) for new, old in zip(trial, last, strict=True)]
            length = float(trial[1].norm()) + 1e-20
            last = [part.div_(length) for part in trial]
            distance = float(last[1] @ residual)
            head.add_(last[0], alpha=distance)
            residual.sub_(last[1], alpha=distance)
            steps.sub_(last[2], alpha=distance)
        return head, steps.numpy()


def _flat(spectrum: Tensor) -> Tensor:
    return torch.view_as_real(spectrum).flatten()
