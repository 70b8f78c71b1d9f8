"""Score a scan of a person who moved against a still scan of the same person."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK
from scipy import ndimage

from mrmend.core.geometry import apply_along
from mrmend.scans.volume import Volume

_SHADING_MM = 15.0  # The σ of the ratio that is divided out.
_EROSION_MM = 3.0  # Two scans' brain masks differ by about as much.
_BRIGHT = 99.9  # The percentile of the still brain that is the range of PSNR.
_SMOOTHING_MM = (0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7)  # The σ that plain smoothing may choose.
_REACH = 6  # Of that smoothing, in voxels.
# Each level of the registration: its voxel size, its smoothing in mm, and its samples.
_LEVELS = ((4, 3, 2**17), (2, 1.5, 210_000), (1, 0, 500_000))


@dataclass(frozen=True)
class Twin:
    """A still scan `[x, y, z]` on a moved scan's grid, and the eroded `brain` that is scored."""

    still: np.ndarray
    brain: np.ndarray
    spacing: tuple[float, float, float]

    @classmethod
    def of(cls, still: np.ndarray, brain: np.ndarray, spacing: tuple[float, ...]) -> Twin:
        """From a still scan that is already on the grid, and a mask of the whole brain."""
        x, y, z = spacing
        steps = max(1, round(_EROSION_MM / min(spacing)))
        return cls(still, ndimage.binary_erosion(brain, iterations=steps), (x, y, z))

    @cached_property
    def box(self) -> tuple[slice, ...]:
        return ndimage.find_objects(self.brain.astype(np.uint8))[0]

    @cached_property
    def range(self) -> np.float32:
        """What PSNR takes as 1."""
        return np.float32(np.percentile(self.still[self.brain], _BRIGHT))

    @property
    def normalised(self) -> np.ndarray:
        """The still brain, on the scale of `error`."""
        return self.still * self.brain / self.range

    @cached_property
    def _still_shading(self) -> np.ndarray:
        return self._shading(self.still)

    def _shading(self, voxels: np.ndarray) -> np.ndarray:
        """So wide a Gaussian is quicker as a matrix."""
        smooth = (voxels[self.box] * self.brain[self.box]).astype(np.float32)
        for axis, size in enumerate(self.spacing):
            lines = np.eye(smooth.shape[axis])
            matrix = ndimage.gaussian_filter1d(lines, _SHADING_MM / size, 0, truncate=3)
            smooth = apply_along(matrix, smooth, axis)
        return smooth

    def error(self, voxels: np.ndarray) -> np.ndarray:
        """`voxels` less the still scan, in the brain, with their smooth ratio divided out."""
        box, brain = self.box, self.brain[self.box]
        own, still = self._shading(voxels), self._still_shading
        error = np.zeros(voxels.shape, np.float32)
        error[box] = (voxels[box] * still / np.maximum(own, 1e-20) - self.still[box]) * brain
        return error / self.range

    def mse(self, voxels: np.ndarray) -> float:
        """Inside the eroded brain."""
        return float(np.square(self.error(voxels)[self.brain]).mean())

    def psnr(self, voxels: np.ndarray) -> float:
        """In dB, with no cap."""
        return -10 * math.log10(self.mse(voxels) + 1e-12)

    def psnr_smoothed(self, voxels: np.ndarray) -> float:
        """After the Gaussian that does best, which earns a little for nothing."""
        near = tuple(slice(max(0, part.start - _REACH), part.stop + _REACH) for part in self.box)
        twin = Twin(self.still[near], self.brain[near], self.spacing)
        sigmas = (np.divide(sigma, self.spacing) for sigma in _SMOOTHING_MM)
        return max(twin.psnr(ndimage.gaussian_filter(voxels[near], sigma)) for sigma in sigmas)


def register(still: Volume, moved: Volume, brain: np.ndarray) -> Twin:
    """Move the still scan rigidly onto the moved one, which is never resampled.

    `brain` is a mask on the moved scan's grid.
    """
    fixed, moving = _image(moved), _image(still)
    method = SimpleITK.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(_image(Volume(brain.astype(np.uint8), moved.affine)))
    method.SetMetricSamplingStrategy(method.RANDOM)
    sizes, sigmas, samples = np.transpose(_LEVELS)
    shrinks = np.maximum(1, (sizes / max(moved.spacing)).round())
    shares = np.minimum(1, samples * shrinks**3 / brain.size)
    method.SetMetricSamplingPercentagePerLevel(shares.tolist(), seed=1)
    method.SetInterpolator(SimpleITK.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 2e-3, 150, gradientMagnitudeTolerance=0)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(shrinks.astype(int).tolist())
    method.SetSmoothingSigmasPerLevel(sigmas.tolist())
    method.SetInitialTransform(
        SimpleITK.CenteredTransformInitializer(fixed, moving, SimpleITK.Euler3DTransform())
    )
    pose = method.Execute(fixed, moving)
    aligned = SimpleITK.Resample(moving, fixed, pose, SimpleITK.sitkBSpline)
    return Twin.of(SimpleITK.GetArrayFromImage(aligned).T, brain, moved.spacing)


def _image(volume: Volume) -> SimpleITK.Image:
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(volume.voxels.T))
    image.SetSpacing(volume.spacing)
    image.SetOrigin(volume.affine[:3, 3].tolist())
    image.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel().tolist())
    return image
