"""Timing, and the rows of the table."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd
import torch

MRMEND = Path(sys.executable).with_name("mrmend")
CUDA = torch.cuda.is_available()
# A child's peak memory starts from its parent's, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def timed(function, *arguments, repeats=1):
    """The last result, and the median of the seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        if CUDA:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return result, median(times)


def race(*functions, rounds=3):
    """Each one's median seconds. They take turns, so that a busy spell slows them alike."""
    times = [[timed(function)[1] for function in functions] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def command(*words, cwd=None):
    """The seconds of a whole command, and the peak memory in MB of its largest process."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
    result = subprocess.run(launcher, cwd=cwd, capture_output=True, text=True)
    assert not result.returncode, result.stderr[-3000:]
    return tuple(map(float, result.stdout.split()))


def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.4g} s"


def grid(scan):
    return "×".join(map(str, scan.voxels.shape))


def row(work, ours, peer="", theirs=None, check="", on_gpu=""):
    """`on_gpu` is a ratio; or None, for work that a GPU would change."""
    ratio = f"{theirs / ours:.1f}×" if theirs else ""
    gpu = "not measured" if on_gpu is None else on_gpu and f"{on_gpu:.1f}×"
    cells = (work, peer, duration(theirs) if theirs else "", duration(ours), ratio, gpu, check)
    print(f"| {' | '.join(cells)} |", flush=True)


def append_row(table, cells):
    """Each row is saved as it comes, so that a long run can be done in parts."""
    pd.DataFrame([cells]).to_csv(table, sep="\t", index=False, mode="a", header=not table.exists())
