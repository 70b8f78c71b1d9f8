"""Time `mrmend kspace` on a whole 3D scan of 256×256×176 with 8 coils.

python benchmarks/kspace_volume.py SCAN [ACCELERATION]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from scipy import fft
from sigpy.mri import birdcage_maps

from mrmend.artifacts.scanner.scene import phase_field
from mrmend.core.head import intensity_scale
from mrmend.core.metrics import mean_squared_error, psnr
from mrmend.kspace.grid import centred
from mrmend.kspace.masks import make_mask
from mrmend.scans.io import read_volume
from mrmend.scans.reader import read_input

SHAPE, COILS, NOISE = (256, 256, 176), 8, 0.01


def acquire(clean, acceleration, stem):
    """Write a BART file. The readout runs from foot to head."""
    image = clean * phase_field(torch.from_numpy(clean), 0).numpy()
    mask, random = (
        make_mask("variable-density", SHAPE[1:], acceleration, 0),
        np.random.default_rng(0),
    )
    Path(f"{stem}.hdr").write_text("# Dimensions\n{} {} {} {}\n".format(*SHAPE, COILS))
    with Path(f"{stem}.cfl").open("wb") as file:
        for coil in birdcage_maps((COILS, *SHAPE[1:]), dtype=np.complex64):
            kspace = fft.fftshift(fft.fftn(fft.ifftshift(coil * image), norm="ortho"))
            noise = random.standard_normal((*SHAPE, 2), np.float32).view(np.complex64)[..., 0]
            file.write(((kspace + NOISE * noise) * mask).T.tobytes())


voxels = centred(read_input(Path(sys.argv[1])).to_ras().voxels.T.clip(min=0), SHAPE)
clean = np.ascontiguousarray(voxels / np.float32(intensity_scale(voxels)))
with tempfile.TemporaryDirectory() as folder:
    acquire(clean, int(sys.argv[2]) if sys.argv[2:] else 4, f"{folder}/k")
    start = time.monotonic()
    command = ["mrmend", "kspace", f"{folder}/k.cfl", "-o", f"{folder}/out.nii"]
    subprocess.run(["time", "-f", "%M kB at most", *command], check=True)  # GNU time.
    seconds, image = time.monotonic() - start, read_volume(f"{folder}/out.nii").voxels
score = psnr(mean_squared_error(np.moveaxis(image, 2, 0), clean))
print(f"{seconds:.0f} s on {os.process_cpu_count()} cores; {score:.1f} dB")
