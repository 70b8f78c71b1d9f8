"""A dry run for 5,000 scans, ten models and two resolutions. Empty files do: none is opened."""

import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.measure import MRMEND, command

with tempfile.TemporaryDirectory() as scratch:
    for image in range(5000):
        subject, name = f"{image // 4000:03}_S_{image // 4:04}", f"MPRAGE_S{image}_I{image}"
        folder = Path(scratch, f"ADNI/{subject}/MPRAGE/2011-06-02_07_58_{image % 4:02}.0/I{image}")
        folder.mkdir(parents=True)
        (folder / f"ADNI_{subject}_MR_{name}.nii").touch()
    words = [MRMEND, "run", "-n", "--config", "data=ADNI", "resolutions=128,256", "keep=figures"]
    seconds, memory = command(*words, cwd=scratch)
    output = subprocess.check_output(words, cwd=scratch, text=True, stderr=subprocess.STDOUT)
    jobs = re.search(r"^total +(\d+)", output, re.MULTILINE)[1]
    print(f"{jobs} jobs, {seconds:.1f} s, {memory:.0f} MB")
