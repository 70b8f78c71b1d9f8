"""This machine's processor and GPUs, found without loading torch."""

import json
import os
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path

from mrmend.core.files import Record

INHERITED = "MRMEND_MACHINE"


def inherited() -> Record:
    """In a job, what the run that started it decided; see `mrmend.runtime.allocation`."""
    return dict(json.loads(os.environ.get(INHERITED, "{}")))


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


@cache
def installed_gpus() -> list[str]:
    """Their names, by NVIDIA's driver."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True)
    return [] if result.returncode else result.stdout.splitlines()


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` names them."""
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    if given is None:
        return [str(index) for index, _ in enumerate(installed_gpus())]
    return [name for name in given.replace(" ", "").split(",") if name not in ("", "-1")]
