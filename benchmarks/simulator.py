"""Time each artifact beside TorchIO, on one thread, and check that the outputs agree.

python benchmarks/simulator.py
"""

import time
import warnings

import numpy as np
import SimpleITK
import torch

from mrmend.artifacts import NAMES, corrupt, replay
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom

SEEDS = range(3)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), 1000 * (time.perf_counter() - start)


def row(name, ours, theirs):
    print(f"| {name} | {size} | {theirs:.0f} | {ours:.0f} | {theirs / ours:.1f}× |", flush=True)


warnings.simplefilter("ignore")
torch.set_num_threads(1)
SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
print("| Artifact | S | TorchIO (ms) | mrmend (ms) | Ratio |\n|---|---|---|---|---|")
for size in (128, 256):
    volume, spacing = torch.from_numpy(conform(phantom(0)[0], size).voxels), (256 / size,) * 3
    corrupt(volume, spacing, 0, NAMES)
    means = []
    for name in NAMES:
        times = []
        for seed in SEEDS:
            (expected, applied), theirs = timed(corrupt_with_torchio, volume, spacing, seed, [name])
            actual, ours = timed(replay, volume, spacing, applied)
            assert (actual - expected).abs().max() < 1e-4 * expected.abs().max(), name
            times.append((ours, theirs))
        means.append(np.mean(times, axis=0))
        row(name, *means[-1])
    row("**a Bernoulli draw**", *np.mean(means, axis=0))  # Each is applied once in 8 draws.
