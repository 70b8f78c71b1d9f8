"""Whole commands, on a head at 128³ and at 256³."""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.correct import fitted
from benchmarks.speed.measure import MRMEND, command, grid, race, row
from mrmend.artifacts import corrupt
from mrmend.core.head import intensity_scale
from mrmend.core.metrics import psnr
from mrmend.scans.conform import conform
from mrmend.scans.io import read_scan, write_volume
from mrmend.scans.volume import Volume

PEERS = Path(__file__).parents[1] / "peers.py"


def spoil(clean, path):
    """Rician noise and a coil's shading. Returns the noise's σ."""
    volume = torch.from_numpy(np.ascontiguousarray(clean.voxels))
    spoiled, applied = corrupt(volume, clean.spacing, 0, ["bias", "noise"], style="scanner")
    write_volume(path, Volume(spoiled.numpy(), clean.affine))
    return applied[-1]["std"]


def score(path, clean):
    volume, true = (torch.tensor(each.voxels) for each in (read_scan(path), clean))
    return psnr(float((fitted(volume, true, clean.spacing, field=True) - true).square().mean()))


def correcting(scan, folder):
    source, own, other = (folder / f"{name}.nii.gz" for name in ("spoiled", "own", "other"))
    sigma = spoil(scan, source)

    def correct():
        own.unlink(missing_ok=True)
        return command(MRMEND, "correct", source, "-o", own, "--only", "noise", "bias")

    memory = correct()[1]
    ours, theirs = race(correct, lambda: command(sys.executable, PEERS, source, sigma, other))
    check = f"{score(own, scan):.1f} dB against {score(other, scan):.1f}; {memory:.0f} MB"
    row(f"`mrmend correct`, {grid(scan)}", ours, "non-local means and N4", theirs, check, None)


def run(inputs):
    row("`mrmend --help`", min(command(MRMEND, "--help")[0] for _ in range(5)))
    folder = inputs.scratch
    for scan in (scan.to_ras() for scan in inputs.scans):
        correcting(Volume(scan.voxels / intensity_scale(scan.voxels), scan.affine), folder)

    for size in (128, 256):
        spoil(conform(inputs.scans[0], size), folder / f"{size}.nii.gz")
    for name, options in (("corrupt", ["--only", "motion,noise"]), ("strip", []), ("correct", [])):
        small, large = (
            command(
                MRMEND, name, folder / f"{n}.nii.gz", "-o", folder / f"{name}{n}.nii.gz", *options
            )
            for n in (128, 256)
        )
        growth = f"{large[0] / small[0]:.1f}× the time and {large[1] / small[1]:.1f}× the memory"
        row(f"`mrmend {name}`, 256³", large[0], check=f"{growth} of 128³, for 8× the voxels")
