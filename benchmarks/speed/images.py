"""BET, SSIM and conforming, from Python."""

import contextlib
import io

import nibabel
import numpy as np
import torch
import torchio
from brainextractor import BrainExtractor
from skimage.metrics import structural_similarity

from benchmarks.speed.measure import grid, race, row, timed
from mrmend.brainmask.strip import neck_plane, strip
from mrmend.core.metrics import dice
from mrmend.core.ssim import ssim
from mrmend.scans.conform import conform
from mrmend.scans.volume import Volume


def brainextractor(head, iterations=1000):
    with contextlib.redirect_stdout(io.StringIO()):
        extractor = BrainExtractor(nibabel.Nifti1Image(1000 * head.voxels, head.affine))
        extractor.run(iterations)
        return extractor.compute_mask() > 0


def bet(cube):
    head = Volume(cube.voxels[:, :, neck_plane(cube) :].copy(), cube.affine)
    strip(head, lowest=0), brainextractor(head, 1)
    mask, ours = timed(lambda: strip(head, lowest=0).voxels, repeats=3)
    other, theirs = timed(brainextractor, head)
    check = f"Dice {dice(mask, other):.3f} between the masks"
    row(f"BET, warm, {cube.spacing[0]:.0f} mm", ours, "brainextractor", theirs, check)


def similarity(clean):
    noisy = clean + np.random.default_rng(0).normal(0, 0.05, clean.shape).astype(np.float32)
    value, ours = timed(ssim, noisy, clean, repeats=3)
    expected, theirs = timed(lambda: structural_similarity(noisy, clean, data_range=1))
    assert abs(value - expected) < 1e-4
    row(f"SSIM, {len(clean)}³", ours, "scikit-image", theirs, "equal to 10⁻⁴")


def conforming(scan, size):
    """TorchIO neither finds the head nor scales it, so the check is on the head's volume."""
    image = torchio.ScalarImage(tensor=torch.tensor(scan.voxels)[None], affine=scan.affine)
    steps = [torchio.ToCanonical(), torchio.Resample(256 / size, antialias=True)]
    transform = torchio.Compose([*steps, torchio.CropOrPad(size)])
    cube, other = conform(scan, size), transform(image)
    ours, theirs = race(lambda: conform(scan, size), lambda: transform(image), rounds=5)
    sizes = [(v > 0.2 * np.percentile(v, 99.9)).sum() for v in (cube.voxels, other.numpy())]
    check = f"the heads' volumes differ by {abs(sizes[0] / sizes[1] - 1):.1%}"
    row(f"Conforming {grid(scan)} to {size}³", ours, "TorchIO", theirs, check)
    return cube


def run(inputs):
    cubes = [conforming(scan, size) for scan in inputs.scans for size in (128, 256)][:2]
    for cube in cubes:
        similarity(cube.voxels)
    for cube in cubes:
        bet(cube)
