"""The classical peers. As a script: denoise, unless σ is 0, then N4."""

import sys

import nibabel
import numpy as np
import SimpleITK


def non_local_means(voxels, sigma, rician):
    from dipy.denoise.nlmeans import nlmeans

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
    voxels = scan.get_fdata(dtype=np.float32)
    denoised = non_local_means(voxels, sigma, rician=True) if float(sigma) else voxels
    sizes = [float(size) for size in scan.header.get_zooms()]
    nibabel.save(nibabel.Nifti1Image(n4(denoised, sizes), scan.affine), output)
