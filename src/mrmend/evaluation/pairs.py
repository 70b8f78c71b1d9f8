"""Score a scan of a person who moved against a still scan of the same person."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK
from scipy import ndimage

from mrmend.scans.volume import Volume

_SHADING_MM = 15.0  # The σ of the ratio that is divided out.
_EROSION_MM = 3.0  # Two scans' brain masks differ by about as much.
_BRIGHT = 99.9  # The percentile of the still brain that is the range of PSNR.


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

    def error(self, voxels: np.ndarray) -> np.ndarray:
        """`voxels` less the still scan, in the brain, with their smooth ratio divided out."""
        box = ndimage.find_objects(self.brain.astype(np.uint8))[0]
        sigma, brain = _SHADING_MM / np.array(self.spacing), self.brain[box]
        own, still = (
            ndimage.gaussian_filter(v[box] * brain, sigma, truncate=3) for v in (voxels, self.still)
        )
        error = np.zeros(voxels.shape, np.float32)
        error[box] = (voxels[box] * still / np.maximum(own, 1e-20) - self.still[box]) * brain
        return error / np.percentile(self.still[self.brain], _BRIGHT)

    def psnr(self, voxels: np.ndarray) -> float:
        """In dB, inside the eroded brain."""
        return -10 * math.log10(np.square(self.error(voxels)[self.brain]).mean() + 1e-12)


def register(still: Volume, moved: Volume, brain: np.ndarray) -> Twin:
    """Move the still scan rigidly onto the moved one, which is never resampled.

    `brain` is a mask on the moved scan's grid.
    """
    fixed, moving = _image(moved), _image(still)
    method = SimpleITK.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(_image(Volume(brain.astype(np.uint8), moved.affine)))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.5, 0.1, 0.03], seed=1)
    method.SetInterpolator(SimpleITK.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 2e-3, 150, gradientMagnitudeTolerance=0)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([3, 1.5, 0])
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
