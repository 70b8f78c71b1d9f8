"""Print the table of docs/performance.md. Without real scans, it uses synthetic heads."""

import argparse
import importlib
import tempfile
import warnings
from pathlib import Path

import SimpleITK
import torch

from mrmend.runtime import devices
from mrmend.scans.phantom import phantom
from mrmend.scans.reader import read_input

SECTIONS = ("simulator", "training", "attention", "images", "commands", "workflow", "busy")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
parser.add_argument(
    "--head", nargs="+", type=Path, help="1 mm T1s; all are conformed and corrected"
)
parser.add_argument("--cohort", type=Path, help="a folder of 150 or more NIfTI scans")
parser.add_argument("--study", type=Path, help="a folder in which the workflow has finished")
inputs = parser.parse_args()

warnings.simplefilter("ignore")
SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(torch.get_num_threads())
with tempfile.TemporaryDirectory() as scratch:
    inputs.scratch = Path(scratch)
    inputs.scans = [read_input(path) for path in inputs.head or []] or [phantom(1, voxel_mm=1)[0]]
    gpu = devices.describe(torch.device("cuda")) if torch.cuda.is_available() else "not measured"
    print(f"{devices.describe(torch.device('cpu'))}; torch {torch.__version__}. GPU: {gpu}.\n")
    print("| Work | Peer | Peer's time | mrmend's | Ratio | On a GPU | Check |")
    print("|---" * 7 + "|")
    for name in inputs.only:
        importlib.import_module(f"benchmarks.speed.{name}").run(inputs)
