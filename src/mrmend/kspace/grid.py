"""The grid that a scanner would show, and where it lies in the patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from nibabel import affines
from scipy import fft

from mrmend.core.geometry import Spacing, centred_affine
from mrmend.scans.volume import Volume

_SAME_SIZE = 0.005  # Voxel sizes that differ by less than this share are not resampled.
_LPS_TO_RAS = np.diag([-1.0, -1, 1])


@dataclass(frozen=True)
class Grid:
    """An inverse FFT has voxels of `encoded_mm`. The result has `shape` voxels of `spacing`.

    Where `shape` has 0, all voxels are kept. The rows of `axes` are unit vectors in the patient's
    LPS, if the file has them, and `centre` is the place of the voxel at half of each side.
    """

    encoded_mm: Spacing = (1.0, 1.0, 1.0)
    spacing: Spacing = (1.0, 1.0, 1.0)
    shape: tuple[int, int, int] = (0, 0, 0)
    axes: np.ndarray | None = None
    centre: Sequence[float] = (0.0, 0.0, 0.0)

    def transposed(self, *order: int) -> Grid:
        sizes = (self.encoded_mm, self.spacing, self.shape)
        encoded, spacing, shape = (tuple(each[axis] for axis in order) for each in sizes)
        axes = None if self.axes is None else self.axes[list(order)]
        return Grid(encoded, spacing, shape, axes, self.centre)  # type: ignore[arg-type]

    def with_slices(self, apart_mm: float) -> Grid:
        """For slices that were excited one by one, and are all kept."""
        encoded, spacing = (*self.encoded_mm[:2], apart_mm), (*self.spacing[:2], apart_mm)
        return replace(self, encoded_mm=encoded, spacing=spacing, shape=(*self.shape[:2], 0))

    def needed(self, axis: int, count: int) -> int:
        """How many of `count` encoded voxels along an axis are shown."""
        shown = round(self.shape[axis] * self.spacing[axis] / self.encoded_mm[axis])
        return min(count, shown or count)

    def place(self, image: np.ndarray) -> Volume:
        """A magnitude or a complex image, from the encoded grid."""
        voxels = self._resampled(np.abs(image)).clip(min=0)
        if np.iscomplexobj(image):
            voxels = voxels * np.sign(self._resampled(image))
        if self.axes is None:
            return Volume(voxels, centred_affine(voxels.shape, self.spacing))
        steps = _LPS_TO_RAS @ self.axes.T * self.spacing
        start = _LPS_TO_RAS @ self.centre - steps @ (np.array(voxels.shape) // 2)
        return Volume(voxels, affines.from_matvec(steps, start))

    def _resampled(self, image: np.ndarray) -> np.ndarray:
        for axis, side in enumerate(image.shape):
            ratio = self.encoded_mm[axis] / self.spacing[axis]
            if abs(ratio - 1) > _SAME_SIZE:
                from scipy.signal import resample  # It is slow to import, and seldom needed.

                wider = resample(fft.ifftshift(image, axis), round(side * ratio), axis=axis)
                image = fft.fftshift(wider, axis)
        return centred(
            image, [new or old for new, old in zip(self.shape, image.shape, strict=True)]
        )


def centred(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Crop or pad the last axes to `shape`, around the index at half of each side."""
    crops, pads = [], [(0, 0)] * (array.ndim - len(shape))
    for old, new in zip(array.shape[-len(shape) :], shape, strict=True):
        start = old // 2 - new // 2
        crops.append(slice(max(0, start), start + new))
        pads.append((max(0, -start), max(0, start + new - old)))
    cropped = array[(slice(None),) * (array.ndim - len(shape)) + tuple(crops)]
    return np.pad(cropped, pads) if np.any(pads) else cropped
