"""Find the rigid move under which a head best matches one band of k-space.

A pose is three angles in degrees and a shift in mm. Bands lie along the last axis.

`mrmend.mend.stages.base` says where the constants come from.
"""

import itertools

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from mrmend.artifacts.resampling import resample
from mrmend.core.geometry import Spacing, apply_along, centred_affine, interpolation_matrix

_ANGLES = (np.linspace(-8, 8, 5), np.linspace(-9, 9, 8))  # The second is tried if the first fails.
_CLEAR_MATCH = 0.16  # A correlation that ends the search.
SHIFT_MM, _TAPER_MM = 14.0, 25.0  # The widest shift, past TorchIO's 10; the fade at each end.
_COARSEST_MM, _FINEST_MM = 8.0, 4.0  # In-plane voxel sizes for the search.
_STARTS = 6  # The best poses of the grid, from which to descend.
NUDGE = 0.1  # In degrees or mm, for finite differences.


def pose_map(shape: tuple[int, ...], spacing: Spacing, pose: np.ndarray) -> np.ndarray:
    """The 4×4 map from a voxel of the moved volume to where it lies in the original."""
    move, to_mm = np.eye(4), centred_affine(shape, spacing)
    move[:3, :3] = Rotation.from_rotvec(pose[:3], degrees=True).as_matrix()
    move[:3, 3] = move[:3, :3] @ pose[3:]
    return np.linalg.inv(to_mm) @ move @ to_mm


def register(
    head: Tensor, target: Tensor, spacing: Spacing, band: range
) -> tuple[np.ndarray, float]:
    """The best pose, and the correlation that it reaches within the band."""
    search_mm = plane_size(head.shape[2] * spacing[2], band.start)
    coarse, fine = (_Match(head, target, spacing, band, mm) for mm in (search_mm, 0.6 * search_mm))
    best = (np.zeros(6), 0.0)
    for angles in _ANGLES:
        starts = [coarse.best_shift(np.array(a)) for a in itertools.product(angles, repeat=3)]
        starts.sort(key=lambda start: -start[1])
        fits = [coarse.descend(pose, 6) for pose, _ in starts[:_STARTS]]
        fit = fine.descend(max(fits, key=lambda fit: fit[1])[0], 8)
        best = max(best, fit, key=lambda fit: fit[1])
        if best[1] > _CLEAR_MATCH:
            break
    return best


def plane_size(length_mm: float, edge: int) -> float:
    """The coarsest in-plane voxels that still show a band's waves once they are tilted."""
    return min(_COARSEST_MM, max(_FINEST_MM, 0.75 * length_mm / edge))


def coarsened(
    volumes: list[Tensor], spacing: Spacing, plane_mm: float
) -> tuple[list[Tensor], Spacing]:
    """The volumes with voxels of at least `plane_mm` on the first two axes, centred alike."""
    strides = [max(1.0, plane_mm / size) for size in spacing[:2]]
    for axis, (length, stride) in enumerate(zip(volumes[0].shape, strides, strict=False)):
        count = max(4, round(length / stride))
        places = (length - 1) / 2 + (np.arange(count) - (count - 1) / 2) * stride
        shrink = interpolation_matrix(places, length, stride)
        volumes = [apply_along(shrink, volume, axis) for volume in volumes]
    return volumes, (spacing[0] * strides[0], spacing[1] * strides[1], spacing[2])


class _Match:
    """Both volumes with coarser planes, compared by their whitened coefficients in the band."""

    def __init__(
        self, head: Tensor, target: Tensor, spacing: Spacing, band: range, plane_mm: float
    ) -> None:
        (self.head, target), self.spacing = coarsened([head, target], spacing, plane_mm)
        head, sizes = self.head, self.spacing
        self.band = slice(band.start, band.stop)
        rates = [np.fft.fftfreq(n, size) for n, size in zip(head.shape, sizes, strict=True)]
        rates[2] = np.abs(rates[2][self.band])
        radius = np.hypot(rates[0][:, None, None], rates[1][:, None])
        self.weights = head.new_tensor(np.hypot(radius, 0.005) * (rates[2][0] / rates[2]) ** 0.5)
        # Where the field of view cuts the neck, any pose would match that one sharp plane.
        inward = np.minimum(*(np.arange(head.shape[2])[::way] for way in (1, -1))) * sizes[2]
        self.taper = head.new_tensor(np.sin(np.pi / 2 * (inward / _TAPER_MM - 0.6).clip(0, 1)) ** 2)
        # Half of the band may show the still head, which also matches when shifted by whole waves.
        still, self.target = self._coefficients(head), self._coefficients(target)
        shares = (still.conj() * self.target).sum((0, 1)) / (
            still.abs().square().sum((0, 1)) + 1e-20
        )
        self.target -= still * shares
        self.shifts = [np.arange(-SHIFT_MM, SHIFT_MM + 0.1, step) for step in (2.0, 2.0, 0.5)]
        self.ramps = [
            self.target.new_tensor(np.exp(2j * np.pi * np.outer(rate, shifts)))
            for rate, shifts in zip(rates, self.shifts, strict=True)
        ]

    def _coefficients(self, volume: Tensor) -> Tensor:
        return (
            torch.fft.fft2(torch.fft.rfft(volume * self.taper)[..., self.band], dim=(0, 1))
            * self.weights
        )

    def _moved(self, pose: np.ndarray) -> Tensor:
        voxel_map = pose_map(self.head.shape, self.spacing, pose)
        return self._coefficients(resample(self.head, voxel_map, 0.0))

    def best_shift(self, angles: np.ndarray) -> tuple[np.ndarray, float]:
        """The pose with these angles that correlates best, of all shifts."""
        moved = self._moved(np.concatenate([angles, np.zeros(3)]))
        scores = moved * self.target.conj()
        for ramp in self.ramps:
            scores = torch.tensordot(scores, ramp, ([0], [0]))
        index = np.unravel_index(int(scores.real.argmax()), scores.shape)
        shift = [shifts[i] for shifts, i in zip(self.shifts, index, strict=True)]
        return np.concatenate([angles, shift]), float(scores.real.max() / (moved.norm() + 1e-20))

    def descend(self, pose: np.ndarray, steps: int) -> tuple[np.ndarray, float]:
        """Gauss-Newton steps on the pose and a free gain."""
        target = torch.view_as_real(self.target).flatten()
        for step in range(steps + 1):
            moved = torch.view_as_real(self._moved(pose)).flatten()
            score = float(moved @ target / (moved.norm() * target.norm() + 1e-20))
            if step == steps or score <= 0:
                break
            nudged = torch.stack([self._moved(pose + NUDGE * unit) for unit in np.eye(6)])
            slopes = (torch.view_as_real(nudged).flatten(1) - moved) / NUDGE
            design = torch.vstack([moved, slopes])
            gain, *move = np.linalg.lstsq((design @ design.T).numpy(), (design @ target).numpy())[0]
            pose = pose + (np.array(move) / max(gain, 1e-6)).clip(-2, 2)
        return pose, score
