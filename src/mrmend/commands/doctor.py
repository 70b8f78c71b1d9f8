"""`mrmend doctor`: whether this machine is ready. It changes nothing, and contacts nothing."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from rich.filesize import decimal

from mrmend.brainmask.fsl import fsl_folder
from mrmend.commands import trial
from mrmend.core.errors import MrmendError
from mrmend.runtime import devices, host
from mrmend.runtime.locks import take
from mrmend.runtime.memory import available_memory

OK, ABSENT, FAULT = "ok", "absent", "FAULT"
_OLDEST_CONDA = (24, 7, 1)  # Snakemake's.
_DEMO_BYTES = 2 * 10**9  # Of disk and of memory: under this, not even the demo runs.


class Finding(NamedTuple):
    """What is `absent` is needed only for some work. A `FAULT` would stop work, or slow it."""

    part: str
    state: str
    text: str


def examine() -> Iterator[Finding]:
    """Disk and locks are those of the current folder."""
    cuda = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "for the CPU alone"
    yield Finding("torch", OK, f"{torch.__version__}, {cuda}")
    cpu = torch.device("cpu")
    yield Finding("CPU", OK, f"{devices.describe(cpu)}; {trial.speed(cpu)}")
    yield from _gpus()
    for part, free in (("memory", available_memory()), ("disk", shutil.disk_usage(".").free)):
        text = f"{decimal(int(free))} free" if free < torch.inf else "unknown"
        yield Finding(part, OK if free >= _DEMO_BYTES else FAULT, text)
    yield from (_locks(), _conda(), _fsl(), _slurm())


def _gpus() -> Iterator[Finding]:
    count = len(host.visible_gpus()) if host.installed_gpus() else torch.cuda.device_count()
    if not count:
        yield Finding("GPU", ABSENT, "none is visible, so everything runs on the CPU")
    for index in range(count):
        part, gpu = f"GPU {index}", torch.device("cuda", index)
        if cause := devices.fault(gpu):
            yield Finding(part, FAULT, f"{cause.rstrip('.')}. See 'GPUs' in docs/cluster.md")
            continue
        memory = decimal(torch.cuda.get_device_properties(gpu).total_memory)
        yield Finding(part, OK, f"{devices.describe(gpu)}, {memory}; {trial.speed(gpu)}")
        for name, error in trial.differences(gpu):
            text = f"{name} differs from the CPU's by {error:.1e} of its size"
            yield Finding(part, OK if error < trial.TOLERANCE else FAULT, text)


def _locks() -> Finding:
    try:
        with tempfile.TemporaryFile("w", dir=Path()) as file:
            if take(file):
                return Finding("locks", OK, "this folder can be written to, and has them")
    except OSError as error:
        return Finding("locks", FAULT, f"cannot write in this folder: {error.strerror}")
    return Finding("locks", ABSENT, "after a killed run, you will need `snakemake --unlock`")


def _conda() -> Finding:
    if (version := _version("conda")) is None:
        return Finding("conda", ABSENT, "needed for --use-conda and the Slurm profile")
    if tuple(map(int, version.split(".") if version else ())) < _OLDEST_CONDA:
        oldest = ".".join(map(str, _OLDEST_CONDA))
        return Finding("conda", FAULT, f"{version or 'it gives no version'}; {oldest} is needed")
    return Finding("conda", OK, version)


def _fsl() -> Finding:
    if not shutil.which("bet"):
        return Finding("FSL", ABSENT, "needed for bet_engine=fsl, unless conda builds it")
    try:
        return Finding("FSL", OK, str(fsl_folder()))
    except MrmendError as error:
        return Finding("FSL", FAULT, str(error))


def _slurm() -> Finding:
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        return Finding("Slurm", ABSENT, f"the Slurm profile needs {', '.join(missing)}")
    return Finding("Slurm", OK, "sbatch, squeue and srun are on PATH")


def _version(program: str) -> str | None:
    if not shutil.which(program):
        return None
    printed = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return found[0] if (found := re.search(r"\d+(\.\d+)+", printed)) else ""
