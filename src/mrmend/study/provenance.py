"""Record what a run was made with, beside its results."""

import os
import platform
import re
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from mrmend import __version__
from mrmend.core.config import read_config
from mrmend.core.files import write_json
from mrmend.runtime.allocation import Allocation
from mrmend.runtime.host import installed_gpus, processor
from mrmend.study.layout import Study

FOLDER = Path("results/provenance")
_FOLDERS = re.compile(r"""(?<![^\s=,\['"])~?/(?:[^/=,\]'"]+/)*(?=[^/])""")
_NOT_PATHS = ("patterns", "subject_pattern")


def record(study: Study, allocation: Allocation, environments: list[str]) -> None:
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
            **asdict(allocation),
        },
        "config": study.settings,
        "model_code": {
            name: {**asdict(model.revisions), "source": model.source or None}
            for name, model in study.models.items()
        },
        "methods": {name: method.key for name, method in study.methods.items()},
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items(), key=lambda item: str(item[0]).lower())),
        "conda": {Path(path).name: read_config(Path(path)) for path in environments},
    }
    write_json(FOLDER / f"{now:%Y-%m-%dT%H-%M-%S}.json", _without_folders(content))


def _without_folders(value: Any) -> Any:
    """Results get shared, so of each absolute path only the last name is kept."""
    if isinstance(value, dict):
        return {k: v if k in _NOT_PATHS else _without_folders(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    return _FOLDERS.sub("…/", value) if isinstance(value, str) else value
