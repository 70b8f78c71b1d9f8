"""Check what `train` and `reconstruct` ask for against their peak memory, on a CPU.

    python benchmarks/memory.py config/paper.yaml 128 MODEL ...

Each model takes a step on one sample, writes a checkpoint, resumes, and saves its weights. Another
process then reconstructs a volume. The last column is how far the checkpoint raised the peak.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import torch

from mrmend.core.config import read_config
from mrmend.runtime.devices import resident_mb
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.conform import conform
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.phantom import phantom
from mrmend.study import resources
from mrmend.study.models import models_of
from mrmend.study.settings import resolve
from mrmend.training import loop
from mrmend.training.counting import count
from mrmend.training.recipe import Recipe
from mrmend.training.reconstruct import predict
from mrmend.training.weights import load_network


def peak():
    return round(resident_mb(resource.RUSAGE_SELF))


def step(recipe, scans, folder):
    reuse_freed_memory()
    run, start = loop.Run("model", recipe, scans, folder), time.monotonic()
    run.step(0, 1e-4)
    seconds, before = time.monotonic() - start, peak()
    run._checkpoint()
    return seconds, peak(), peak() - before


def resume(recipe, scans, folder):
    reuse_freed_memory()
    loop.Run("model", recipe, scans, folder).train()
    return peak()


def reconstruct(scans, folder):
    reuse_freed_memory()
    network = load_network(folder / loop.WEIGHTS)
    predict(network, read_volume(scans[0]["clean"]).voxels, torch.device("cpu"))
    return peak()


def alone(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    settings, side = resolve(read_config(Path(sys.argv[1])) | {"data": "ixi"}), int(sys.argv[2])
    print(
        "| Model | Step, s | expected | Training, MB | asked | Reconstruction, MB | asked | +MB |"
    )
    for name in sys.argv[3:]:
        recipe = Recipe(**models_of(settings)[name].recipe(settings, side, 0))
        few = dict.fromkeys(["steps", "batch_size", "accumulation", "validation_draws"], 1)
        record = asdict(recipe := replace(recipe, **few))
        size = resources.Size(*count(record))
        with tempfile.TemporaryDirectory() as scratch:
            write_volume(path := f"{scratch}/head.nii", conform(phantom(0)[0], side))
            scans = [{"scan": s, "split": s, "clean": path} for s in ("train", "validation")]
            seconds, first, rise = alone(step, recipe, scans, Path(scratch))
            trained = max(first, alone(resume, recipe, scans, Path(scratch)))
            applied = alone(reconstruct, scans, Path(scratch))
        expected = resources.training_seconds(record, size, torch.get_num_threads())
        cells = (name, round(seconds), round(expected), trained)
        cells += (resources.training_mb(record, size, False), applied)
        print(
            "", *cells, resources.inference_mb(record, size, False), rise, "", sep=" | ", flush=True
        )
