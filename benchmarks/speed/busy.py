"""Each command on a quiet machine, and with one busy process on each core."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np

from benchmarks.speed.commands import spoil
from benchmarks.speed.measure import MRMEND, command, duration, row
from mrmend.kspace import masks, simulation
from mrmend.scans.conform import conform
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom

STUDY = "data=demo models=g2l,unet,mend resolutions=32 steps=30 demo_subjects=4 draws=1"


def run(inputs):
    folder = inputs.scratch / "busy"
    spoil(conform(inputs.scans[0], 256), folder / "scan.nii.gz")
    for index in range(40):
        write_volume(folder / "scans" / f"p{index}.nii.gz", phantom(index, voxel_mm=4)[0])
    image = simulation.brain_slices(inputs.scans[0], 1)[0][0]
    sampled = masks.make_mask("variable-density", image.shape, 4, 0)
    np.save(folder / "raw.npy", simulation.acquire(image, 4, 0.01, 0) * sampled)
    commands = {
        "check": "../scan.nii.gz -o out",
        "correct": "../scan.nii.gz -o out.nii.gz",
        "corrupt": "../scan.nii.gz -o out.nii.gz --only motion noise",
        "strip": "../scan.nii.gz -o out.nii.gz",
        "convert": "../scans -o out",
        "kspace": "../raw.npy -o out.nii.gz",
        "kspace --method gvtrans": "../raw.npy -o out.nii.gz --steps 100",
        "run": f"results/metrics.tsv --config {STUDY}",
    }
    for name, arguments in commands.items():
        words = [*name.split(), *arguments.split()]
        quiet, busy = (seconds(words, folder / "out", n) for n in (0, len(os.sched_getaffinity(0))))
        check = f"{busy / quiet:.1f}× its {duration(quiet)} on a quiet one"
        row(f"`mrmend {name}` on a busy machine", busy, check=check)


def seconds(words, folder, rivals):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with ExitStack() as stack:
        for _ in range(rivals):
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(rival.kill)
        return command(MRMEND, *words, cwd=folder)[0]
