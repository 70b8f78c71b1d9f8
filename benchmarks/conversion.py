"""Time `mrmend convert` on 100 and on 1,000 NIfTI scans, and after adding ten.

python benchmarks/conversion.py
"""

import tempfile
from pathlib import Path

from benchmarks.speed.measure import MRMEND, command
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom


def add_scans(folder, numbers):
    for number in numbers:
        (folder / f"sub-{number:04}_T1w.nii.gz").hardlink_to(folder.parent / "head.nii.gz")


def measure(label, folder):
    seconds, memory = command(MRMEND, "convert", folder, "-o", f"{folder}-out")
    print(f"| {label} | {seconds:.1f} | {memory:.0f} |", flush=True)


with tempfile.TemporaryDirectory() as scratch:
    write_volume(Path(scratch, "head.nii.gz"), phantom(0, voxel_mm=2.5)[0])
    print("| Scans | Seconds | Peak memory (MB) |\n|---|---|---|")
    for count in (100, 1000):
        (folder := Path(scratch, str(count))).mkdir()
        add_scans(folder, range(count))
        measure(f"{count:,}", folder)
    add_scans(folder, range(1000, 1010))
    measure("10 added to 1,000", folder)
