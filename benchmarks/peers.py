"""The classical peers, as a script: denoise, unless σ is 0, then N4."""

import sys

import nibabel
import numpy as np

from mrmend.evaluation.classical import n4_log_field, non_local_means

if __name__ == "__main__":
    source, sigma, output = sys.argv[1:]
    scan = nibabel.load(source)
    voxels = scan.get_fdata(dtype=np.float32)
    denoised = non_local_means(voxels, float(sigma), rician=True) if float(sigma) else voxels
    flat = denoised / np.exp(n4_log_field(denoised, scan.header.get_zooms()))
    nibabel.save(nibabel.Nifti1Image(flat, scan.affine), output)
