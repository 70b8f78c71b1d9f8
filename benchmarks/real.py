"""What the benchmarks on real scans share: heads, MR-ART's pairs, other weights, and processes."""

import argparse
import csv
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas
import torch

from mrmend.brainmask.strip import strip
from mrmend.core.geometry import contiguous
from mrmend.core.head import BRAIN_PERCENTILE
from mrmend.runtime.devices import best_device
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.reader import read_input
from mrmend.scans.volume import Volume
from mrmend.training import weights


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--weights", type=Path, help="a folder with other weights of the same names"
    )
    options.add_argument("--jobs", type=int, default=1)
    options.add_argument("--table", type=Path, help="write every row here")
    return options


def table(work: Callable[..., Iterable[dict]], cases: Iterable[tuple], given) -> pandas.DataFrame:
    """The rows that `work` gives for each case, by the options of `parser`."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(given.jobs, context, _start, (given.weights,)) as pool:
        jobs = [pool.submit(_listed, work, case) for case in cases]
        rows = pandas.DataFrame([row for job in jobs for row in job.result()])
    if given.table:
        rows.to_csv(given.table, sep="\t", index=False)
    return rows


def _start(folder: Path | None) -> None:
    reuse_freed_memory()
    weights.SHIPPED_WEIGHTS = folder or weights.SHIPPED_WEIGHTS


def _listed(work: Callable[..., Iterable[dict]], case: tuple) -> list[dict]:
    return list(work(*case))


class Head:
    """A still scan in RAS order, on the best device, with bright brain tissue at 1."""

    def __init__(self, path: Path) -> None:
        scan = read_input(path).to_ras()
        self.name, self.spacing, self.affine = path.name[:20], scan.spacing, scan.affine
        self.brain = contiguous(strip(scan).voxels)
        voxels = contiguous(scan.voxels) / np.percentile(scan.voxels[self.brain], BRAIN_PERCENTILE)
        self.volume = torch.from_numpy(voxels).float().to(best_device())

    def scan(self, volume: torch.Tensor) -> Volume:
        return Volume(volume.cpu().numpy(), self.affine)


head_at = lru_cache(1)(Head)


def rated_scans(mrart: Path) -> Iterator[tuple[Path, int]]:
    """Each scan of a download of MR-ART that is there, with its raters' score from 1 to 3."""
    with (mrart / "derivatives" / "scores.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            name = row["bids_name"]
            if (path := mrart / name.split("_")[0] / "anat" / f"{name}.nii.gz").exists():
                yield path, int(row["score"])


def still_twin(path: Path) -> Path:
    """Of a scan of MR-ART."""
    return path.with_name(f"{path.name.split('_')[0]}_acq-standard_T1w.nii.gz")
