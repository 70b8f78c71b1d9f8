"""Sudden moves: the outer bands of k-space show the head in other poses.

The band inside the first edge is clean. The refiner extends it, the extension is registered to the
next band, and that band is unmixed; then the same is done at the second edge.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from mrmend.artifacts.resampling import resample
from mrmend.core.filters import axis_last
from mrmend.core.geometry import Spacing
from mrmend.mend.networks.refiner import Refiner, Task
from mrmend.mend.stages import anisotropy
from mrmend.mend.stages.base import Case, Repair
from mrmend.mend.stages.motion.registration import coarsened, plane_size, pose_map, register
from mrmend.mend.stages.motion.unmixing import Move, Unmixing

EDGES = (0.05, 0.3)  # In cycles a voxel.
_STEP, _CUTOFF = 0.3, 2.0  # Power halves at an edge; at a scanner's own cut-off it vanishes.
_MATCH = 0.07  # The least correlation of a registered band.
_SMALLEST_MOVE = 0.7  # In degrees or mm. A still head matches itself.
_BAND = 10  # The planes of k-space that are registered.
_NARROWEST = 2  # A band of no more planes cannot bear out a pose.
_SHARP = 1.1  # The least ratio of `Unmixing.sharpness`.
_ITERATIONS = (6, 18)  # Of least squares, after the first move and after the second.
_NOISY_TURNS, _NOISY_ITERATIONS, _NOISE_GAIN = 5, 3, 1.5  # The second, in turns with the refiner.
_FINAL_MM = 2.0  # The voxel size at which poses are last refined.
_FINEST_NATIVE_MM = 1.5  # On finer scans, wrong poses can pass the checks and do harm.
_PLAIN_STEP = 0.4  # A fall in log power that shows a move even if it cannot be solved.
_LEFT = {1: 0.8, 2: 0.3}  # Fitted, by the number of moves solved: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the `axis`, the bands' `edges`, and each move's `degrees` and `translation`."""
    refiner = case.networks.refiner
    if case.native and min(case.spacing) < _FINEST_NATIVE_MM:
        return None
    volume, noise = case.undenoised or (volume, 0.0)
    step, first, axis = _first_edge(volume, case.spacing)
    if step < _STEP or anisotropy.thickness(volume, axis):  # Thick slices leave steps too.
        return None
    data, spacing = volume.movedim(axis, 2).contiguous(), axis_last(case.spacing, axis)
    second = _second_edge(data, first)
    head, size = _extended(data, first, spacing, refiner), data.shape[2]
    moves: list[Move] = []
    target = data - low_pass(head, second) / 2
    for edge, stop in ((first, second), (second, size)):
        pose, match = register(head, target, spacing, range(edge, min(edge + _BAND, size // 2)))
        if match < _MATCH or np.abs(pose).max() < _SMALLEST_MOVE:
            break
        trial = [*moves, Move(edge, pose)]
        if stop > edge + _NARROWEST:
            if not (refined := _refined(data, head, spacing, trial, stop, noise)):
                break
            trial = refined
            if moves and noise:  # Run to the end, least squares would multiply the noise.
                for _ in range(_NOISY_TURNS):
                    head = Unmixing(data, head, spacing, trial, stop).solve(_NOISY_ITERATIONS)
                    head = case.denoised(head, _NOISE_GAIN * noise).clamp_(min=0)
            else:
                head = Unmixing(data, head, spacing, trial, stop).solve(_ITERATIONS[len(moves)])
            head = head if moves else _extended(head, stop, spacing, refiner)
        moves = trial
        target = data - resample(head, pose_map(data.shape, spacing, moves[0].pose), 0.0) / 2
    if not moves or (len(moves) == 1 and second <= first + _NARROWEST):
        return None
    details = {
        "axis": axis,
        "edges": [first, second],
        "degrees": [move.pose[:3].tolist() for move in moves],
        "translation": [move.pose[3:].tolist() for move in moves],
    }
    restored = head.clamp(min=0).movedim(2, axis).contiguous()
    return Repair(restored, _LEFT[len(moves)], details)


def evident_axis(volume: Tensor, spacing: Spacing) -> int | None:
    """The axis of moves that are plain to see, solved or not.

    A scanner's zero filling leaves an edge too, but no negative voxels.
    """
    if float((volume[::2, ::2, ::2] < -0.005).float().mean()) < 0.001:
        return None
    step, _, axis = _first_edge(volume, spacing)
    return axis if step > _PLAIN_STEP and not anisotropy.thickness(volume, axis) else None


def _refined(
    data: Tensor, head: Tensor, spacing: Spacing, moves: list[Move], stop: int, noise: float
) -> list[Move] | None:
    """Better poses, found on coarser planes; or None if the last is not borne out."""
    plane_mm = 0.7 * plane_size(data.shape[2] * spacing[2], moves[-1].edge)
    sample = noise * torch.randn(data.shape, generator=torch.Generator().manual_seed(0))
    small, sizes = coarsened([data, head, sample], spacing, plane_mm)
    unmixing = Unmixing(small[0], small[1], sizes, moves, stop)
    unmixing.choose_wave()
    moves = unmixing.refine_poses(5 * len(moves))
    if unmixing.sharpness(small[2]) < _SHARP:
        return None
    if len(moves) == 1:
        return moves
    small, sizes = coarsened([data, head], spacing, _FINAL_MM)
    return Unmixing(small[0], small[1], sizes, moves, stop).refine_poses(1)


def task(edge: int, size: int, voxel_mm: float) -> Task:
    """The refiner's task for extending k-space beyond the plane `edge` of `size`."""
    return Task("band", 0.02 * (size / edge) ** 0.5, voxel_mm)


def low_pass(volume: Tensor, edge: int) -> Tensor:
    """Keep the planes with |f| < edge along the last axis."""
    return torch.fft.irfft(torch.fft.rfft(volume)[..., :edge], volume.shape[2])


def _extended(volume: Tensor, edge: int, spacing: Spacing, refiner: Refiner) -> Tensor:
    known = low_pass(volume, edge)
    guess = refiner.restore(known, task(edge, volume.shape[2], spacing[2])).clamp_(min=0)
    return known + guess - low_pass(guess, edge)


def _edge_range(size: int) -> range:
    return range(max(3, int(EDGES[0] * size)), min(int(EDGES[1] * size) + 1, size // 2 - 3))


def _first_edge(volume: Tensor, spacing: Spacing) -> tuple[float, int, int]:
    """The sharpest fall in the log power of k-space's planes: its size, its plane and its axis."""
    spectrum = torch.fft.fftn(volume)
    rates = [torch.fft.fftfreq(n, size) for n, size in zip(volume.shape, spacing, strict=True)]
    best = (0.0, 0, 0)
    for axis, size in enumerate(volume.shape):
        first, second = (rate for index, rate in enumerate(rates) if index != axis)
        radius = torch.hypot(first[:, None], second)
        ring = spectrum.movedim(axis, 2)[..., : size // 2][(radius > 0.02) & (radius < 0.1)]
        if len(ring) < 50:
            continue
        falls = -np.diff(2 * ring.abs().add_(1e-12).log_().mean(0).numpy())
        falls -= ndimage.median_filter(falls, 7, mode="nearest")
        for edge in _edge_range(size):
            # A plane that is merely weak recovers in the next one.
            fall = falls[edge - 1] + min(0, falls[edge]) + min(0, falls[edge - 2])
            if fall < _CUTOFF:
                best = max(best, (float(fall), edge, axis))
    return best


def _second_edge(data: Tensor, first: int) -> int:
    """The plane that least continues the one before it. A head's limits make neighbours alike."""
    planes = torch.fft.rfft(data[1:, 1:] - (data[:-1, 1:] + data[1:, :-1]) / 2).flatten(0, 1)
    planes = planes[planes.abs().mean(1) > 0.3 * planes.abs().mean()]
    turns = (planes[:, 1:] * planes[:, :-1].conj()).sgn_()
    edges = [edge for edge in _edge_range(data.shape[2]) if edge >= first]
    likeness = []
    for edge in range(edges[0] - 2, edges[-1] + 3):
        near = [e - 1 for e in range(edge - 6, edge + 7) if abs(e - edge) > 1 and e > first]
        usual = turns[:, [index for index in near if index < turns.shape[1]]].mean(1)
        likeness.append(float((turns[:, edge - 1] * usual.conj()).real.mean()))
    later = np.array(likeness[3:])
    dips = (1 - later / ndimage.median_filter(later, 7, mode="mirror"))[:-2]
    return first + 1 + int(dips.argmax()) if len(dips) and dips.max() > 0.2 else first
