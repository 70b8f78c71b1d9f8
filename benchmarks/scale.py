"""Start a study of ten models and two resolutions: before any work, and when it is finished.

    python -m benchmarks.scale [SCANS]

Scans and results are empty files. Each shard's manifest has as many records as a real one, but all
name the same few volumes, so listing the stores costs less than it would.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.measure import MRMEND, command
from mrmend.study.cohort import shards_for

SCANS = int(sys.argv[1]) if sys.argv[1:] else 5000
TESTED, DRAWS = SCANS // 5, 12
RECORDS = {"convert": SCANS, "conform": SCANS, "reference": TESTED}
RECORDS |= dict.fromkeys(["corrupt", "reconstruct", "strip"], TESTED * DRAWS)
FILES = ("clean", "head", "volume", "mask", "clean_mask")
WORDS = [MRMEND, "run", "-n", "--config", "data=ADNI", "resolutions=128,256"]


def download(folder):
    for image in range(SCANS):
        subject, name = f"{image // 4000:03}_S_{image // 4 % 1000:04}", f"MPRAGE_S{image}_I{image}"
        series = folder / f"ADNI/{subject}/MPRAGE/2011-06-02_07_58_{image % 4:02}.0/I{image}"
        series.mkdir(parents=True)
        (series / f"ADNI_{subject}_MR_{name}.nii").touch()


def finish(folder, plan):
    """Write each output, in the order of the plan."""
    record = {key: f"work/{'store' * 12}/{key}-{'0' * 40}.nii" for key in FILES}
    for path in (folder / name for name in record.values()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    record |= {"subject": "000_S_0000", "scan": "I000000", "applied": [{"std": [0.123456789] * 9}]}
    for outputs in re.findall(r"^    output: (.*)", plan, re.MULTILINE):
        for path in (folder / name for name in outputs.split(", ")):
            count = RECORDS.get(path.parent.name, 0) // shards_for(SCANS)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"[{', '.join([json.dumps(record)] * count)}]")


def planned(folder):
    return subprocess.check_output(WORDS, cwd=folder, text=True, stderr=subprocess.STDOUT)


def report(what, folder):
    print("{}: {:.1f} s, {:.0f} MB".format(what, *command(*WORDS, cwd=folder)), flush=True)


with tempfile.TemporaryDirectory() as scratch:
    download(folder := Path(scratch))
    plan = planned(folder)
    report(f"{SCANS} scans, {re.search(r'(?m)^total +(\d+)', plan)[1]} jobs to do", folder)
    finish(folder, plan)
    time.sleep(3)  # mrmend does not trust the times of files that have only just changed.
    report("Finished, at the first start", folder)
    report("Finished, at later starts", folder)
    assert "Nothing to be done" in planned(folder)
