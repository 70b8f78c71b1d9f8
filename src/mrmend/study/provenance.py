"""Record what a run was made with, beside its results."""

import os
import platform
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path

from mrmend import __version__
from mrmend.core.files import write_json
from mrmend.core.machine import installed_gpus, processor
from mrmend.study.layout import Study
from mrmend.study.machine import Machine
from mrmend.study.settings import read_config

FOLDER = Path("results/provenance")


def record(study: Study, machine: Machine, environments: list[str]) -> None:
    """`environments` are the conda files that the jobs run in, if they do."""
    now = datetime.now(UTC)
    packages = {package.name: package.version for package in distributions()}
    content = {
        "started": now.isoformat(timespec="seconds"),
        "arguments": sys.argv[1:],
        "mrmend": __version__,
        "seed": study.settings["seed"],
        "hardware": {
            "system": platform.platform(),
            "processor": processor(),
            "memory_mb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20,
            "gpus": installed_gpus(),
            **asdict(machine),
        },
        "config": study.settings,
        "model_code": {name: model.code for name, model in study.models.items()},
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items(), key=lambda item: str(item[0]).lower())),
        "conda": {Path(path).name: read_config(Path(path)) for path in environments},
    }
    write_json(FOLDER / f"{now:%Y-%m-%dT%H-%M-%S}.json", content)
