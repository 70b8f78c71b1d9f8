"""The classical tools that `mrmend correct` is compared with. As a script: denoise, then N4."""

import sys

import nibabel
import numpy as np
import SimpleITK
from dipy.denoise.nlmeans import nlmeans


def non_local_means(voxels, sigma, rician):
    return nlmeans(voxels, float(sigma), rician=rician, num_threads=-1).astype(np.float32)


def n4(voxels, spacing):
    """SimpleITK's N4 with its default settings, fitted at about 4 mm inside an Otsu mask."""
    image = SimpleITK.GetImageFromArray(voxels.clip(min=1e-6))
    image.SetSpacing(spacing[::-1])
    small = SimpleITK.Shrink(image, [max(1, round(4 / size)) for size in spacing[::-1]])
    corrector = SimpleITK.N4BiasFieldCorrectionImageFilter()
    corrector.Execute(small, SimpleITK.OtsuThreshold(small, 0, 1, 200))
    return voxels / np.exp(SimpleITK.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(image)))


if __name__ == "__main__":
    source, sigma, output = sys.argv[1:]
    scan = nibabel.load(source)
    denoised = non_local_means(scan.get_fdata(dtype=np.float32), float(sigma), rician=True)
    sizes = [float(size) for size in scan.header.get_zooms()]
    nibabel.save(nibabel.Nifti1Image(n4(denoised, sizes), scan.affine), output)
