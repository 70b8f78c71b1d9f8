"""The classical baselines, as their libraries make them."""

import numpy as np
import SimpleITK


def non_local_means(voxels: np.ndarray, sigma: float, rician: bool) -> np.ndarray:
    """DIPY's (Coupé et al. 2008), with its default settings, for noise of this σ."""
    from dipy.denoise.nlmeans import nlmeans  # It is slow to import.

    # It averages squares, which would lift air whose noise is Gaussian.
    offset = 0.0 if rician else 100 * sigma - min(0, float(voxels.min()))
    denoised = nlmeans(voxels + offset, sigma, rician=rician, num_threads=-1)
    return np.asarray(denoised - offset, np.float32)


def n4_log_field(
    voxels: np.ndarray,
    spacing: tuple[float, ...],
    mask: np.ndarray | None = None,
    fit_mm: float = 4.0,
) -> np.ndarray:
    """SimpleITK's N4 (Tustison et al. 2010), with its default settings, in `mask` or in Otsu's."""

    def image_of(array: np.ndarray) -> SimpleITK.Image:
        image = SimpleITK.GetImageFromArray(array)
        image.SetSpacing([float(size) for size in spacing[::-1]])
        return image

    steps = [max(1, round(fit_mm / size)) for size in spacing[::-1]]
    small = SimpleITK.Shrink(image := image_of(voxels.clip(min=1e-6)), steps)
    if mask is None:
        inside = SimpleITK.OtsuThreshold(small, 0, 1, 200)
    else:
        inside = SimpleITK.Shrink(image_of(mask.astype(np.uint8)), steps)
    corrector = SimpleITK.N4BiasFieldCorrectionImageFilter()
    corrector.Execute(small, inside)
    return SimpleITK.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(image))
