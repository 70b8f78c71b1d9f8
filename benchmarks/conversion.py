"""Time `mrmend convert` on 100 and on 1,000 NIfTI scans, and after adding ten.

python benchmarks/conversion.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# A child's peak memory starts from its parent's, so this process stays small.
MAKE_HEAD = """
import sys
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
write_volume(sys.argv[1], phantom(0, voxel_mm=2.5)[0])
"""


def add_scans(folder, numbers):
    for number in numbers:
        (folder / f"sub-{number:04}_T1w.nii.gz").hardlink_to(folder.parent / "head.nii.gz")


def measure(label, folder):
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("mrmend"), "convert", folder, "-o", f"{folder}-out"]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"| {label} | {time.perf_counter() - start:.1f} | {usage.ru_maxrss / 1024:.0f} |",
        flush=True,
    )


with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([sys.executable, "-c", MAKE_HEAD, Path(scratch, "head.nii.gz")], check=True)
    print("| Scans | Seconds | Peak memory (MB) |\n|---|---|---|")
    for count in (100, 1000):
        (folder := Path(scratch, str(count))).mkdir()
        add_scans(folder, range(count))
        measure(f"{count:,}", folder)
    add_scans(folder, range(1000, 1010))
    measure("10 added to 1,000", folder)
