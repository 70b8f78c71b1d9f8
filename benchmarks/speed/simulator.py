"""A Bernoulli draw. Each artifact is in one draw of 8, so a draw takes their mean time."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import cornucopia
import numpy as np
import torch

from benchmarks.speed.measure import CUDA, race, row, timed
from mrmend.artifacts import NAMES, replay
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.scans.conform import conform

SEEDS = {128: range(2), 256: range(1)}
TORCHIO_2 = Path(sys.prefix, "torchio2")
CORNUCOPIA = {  # It has no spike and no ghosting.
    "anisotropy": cornucopia.RandomLowResSliceTransform(5),
    "gamma": cornucopia.RandomGammaTransform((0.74, 1.35)),
    "bias": cornucopia.RandomMulFieldTransform(),
    "motion": cornucopia.IntraScanMotionTransform(shots=3, translations=0.04, rotations=10),
    "blur": cornucopia.RandomSmoothTransform(2),
    "noise": cornucopia.RandomGaussianNoiseTransform(0.25),
}


def beside_torchio(volume, spacing, name, seed):
    """Seconds for mrmend, TorchIO and mrmend on a GPU, all with the parameters TorchIO drew."""
    peer = partial(corrupt_with_torchio, volume, spacing, seed, [name])
    expected, applied = peer()
    actual = replay(volume, spacing, applied)
    ours, theirs = race(partial(replay, volume, spacing, applied), peer)
    assert (actual - expected).abs().max() < 1e-4 * expected.abs().max(), name
    on_gpu = timed(replay, volume.cuda(), spacing, applied, repeats=5)[1] if CUDA else np.nan
    return ours, theirs, on_gpu


def torchio_2(volume, scratch):
    np.save(scratch / "volume.npy", volume.numpy())
    script = [sys.executable, Path(__file__).with_name("torchio_2.py"), scratch / "volume.npy"]
    return float(subprocess.check_output(script, env=os.environ | {"PYTHONPATH": str(TORCHIO_2)}))


def run(inputs):
    scan = inputs.scans[0]
    for size, seeds in SEEDS.items():
        volume, spacing = torch.from_numpy(conform(scan, size).voxels), (256 / size,) * 3
        volume = volume.contiguous()
        times = {
            name: np.mean([beside_torchio(volume, spacing, name, seed) for seed in seeds], axis=0)
            for name in NAMES
        }
        ours, theirs, on_gpu = np.mean(list(times.values()), axis=0)
        each = ", ".join(f"{name} {pair[1] / pair[0]:.1f}×" for name, pair in times.items())
        work, gpu = f"A Bernoulli draw, {size}³", theirs / on_gpu if CUDA else None
        row(work, ours, "TorchIO 1.2", theirs, f"equal to 10⁻⁴; {each}", gpu)
        row(work, ours, "TorchIO 2.0", torchio_2(volume, inputs.scratch), "other formulas")
        ours = sum(times[name][0] for name in CORNUCOPIA) / 8
        theirs = sum(timed(transform, volume[None])[1] for transform in CORNUCOPIA.values()) / 8
        row(work, ours, "cornucopia", theirs, "other formulas; the six artifacts that it has")
