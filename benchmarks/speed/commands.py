"""Whole commands, on a head at 128³ and at 256³."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.measure import MRMEND, command, grid, race, row
from mrmend.artifacts import DEFAULTS, replay
from mrmend.artifacts.process import draw
from mrmend.brainmask.strip import strip
from mrmend.core.head import intensity_scale
from mrmend.evaluation.pairs import Twin
from mrmend.scans.conform import conform
from mrmend.scans.io import read_scan, write_volume
from mrmend.scans.volume import Volume

PEERS = Path(__file__).parents[1] / "peers.py"
SIGMA, FOLDER = 0.05, 8


def spoil(clean, path, moved=False, seed=0):
    """Rician noise and a coil's shading; and nods, if it has `moved`."""
    volume = torch.from_numpy(np.ascontiguousarray(clean.voxels))
    shading, motion, noise = draw(seed, ["bias", "motion", "noise"], DEFAULTS, "scanner")
    records = [shading | {"strength": 0.4}, noise | {"std": SIGMA, "unevenness": 0.0}]
    records += [motion | {"nods": 7, "degrees": 5.0, "restlessness": 0.7}] * moved
    write_volume(path, Volume(replay(volume, clean.spacing, records).numpy(), clean.affine))


def checking(scan, folder):
    write_volume(source := folder / "still.nii.gz", scan)

    def check():
        shutil.rmtree(folder / "checked", ignore_errors=True)
        return command(MRMEND, "check", source, "-o", folder / "checked")

    memory = check()[1]
    ours, theirs = race(
        check, lambda: command(sys.executable, PEERS, source, 0, folder / "n4.nii.gz")
    )
    row(f"`mrmend check`, {grid(scan)}", ours, "N4", theirs, f"{memory:.0f} MB", None)


def correcting(scan, folder, moved):
    source, own, other = (folder / f"{name}.nii.gz" for name in ("spoiled", "own", "other"))
    spoil(scan, source, moved)

    def correct():
        own.unlink(missing_ok=True)
        return command(MRMEND, "correct", source, "-o", own)

    memory = correct()[1]
    ours, theirs = race(correct, lambda: command(sys.executable, PEERS, source, SIGMA, other))
    twin = Twin.of(scan.voxels, strip(scan).voxels, scan.spacing)
    scores = [twin.psnr(read_scan(path).voxels) for path in (own, other)]
    check = f"{scores[0]:.1f} dB against {scores[1]:.1f}; {memory:.0f} MB"
    work = f"`mrmend correct`, {grid(scan)}{', moved' * moved}"
    row(work, ours, "non-local means and N4", theirs, check, None)


def many(scans, folder):
    """How much of the cores' time a folder of scans uses."""
    for number in range(FOLDER):
        spoil(scans[number % len(scans)], folder / "many" / f"{number}.nii.gz", seed=number)
    for name in ("check", "correct"):
        before = sum(os.times()[2:4])
        seconds, memory = command(MRMEND, name, folder / "many", "-o", folder / f"many-{name}")
        busy = (sum(os.times()[2:4]) - before) / seconds / len(os.sched_getaffinity(0))
        check = f"the cores are {busy:.0%} busy; {memory:.0f} MB"
        row(f"`mrmend {name}`, each of a folder of {FOLDER}", seconds / FOLDER, check=check)


def run(inputs):
    row("`mrmend --help`", min(command(MRMEND, "--help")[0] for _ in range(5)))
    folder = inputs.scratch
    heads = (scan.to_ras() for scan in inputs.scans)
    heads = [Volume(head.voxels / intensity_scale(head.voxels), head.affine) for head in heads]
    for head in heads:
        checking(head, folder)
        correcting(head, folder, moved=False)
        correcting(head, folder, moved=True)
    many(heads, folder)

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
