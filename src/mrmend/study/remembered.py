"""A folder remembers its study, so that a bare `snakemake` goes on with it, wherever it has moved.

For each cohort, it also remembers its folder in `work/` and the defaults that it first ran with.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, read_json, write_json
from mrmend.study import released
from mrmend.study.cohort import SELECTION_KEYS, is_released, work_folder
from mrmend.study.settings import BUILT_IN_COHORTS, latest_defaults, merge, normalise, with_paths

MEMORY = Path(".mrmend-study.json")
FORMAT_VERSION = 2
_COHORT_KEYS = ("data", *SELECTION_KEYS)
_FOR_ONE_RUN = (("changed_code", "retrain"), ("defaults", "latest"))
# These decide no model, so today's defaults always hold.
_NOT_PINNED = ("data", "defaults", "correct", "ixi_url", "ixi_t2_url", "mrart_url")


@dataclass
class Memory:
    """`settings` are the user's own. `cohorts` has, for each `data`, its `work` and `defaults`."""

    settings: Record = field(default_factory=dict)
    cohorts: dict[str, Record] = field(default_factory=dict)

    @classmethod
    def read(cls) -> Memory:
        """This folder's memory, with every path where it lies today."""
        if not MEMORY.exists():
            return cls()
        try:
            content = read_json(MEMORY)
            if content["format_version"] > FORMAT_VERSION:
                raise MrmendError(f"{MEMORY} was written by a later mrmend. Upgrade to read it.")
            memory = cls(dict(content["settings"]), dict(content.get("cohorts", {})))
            if content["format_version"] == 1:
                data, find = memory.settings.get("data", "demo"), released.find_moved
                memory.cohorts[data] = released.cohort(data, memory.settings)
            else:
                find = partial(_find_moved, folder=content["folder"])
        except (ValueError, KeyError, TypeError) as error:
            raise MrmendError(
                f"{MEMORY} is damaged. Delete it, and give `--config data=...` again."
            ) from error
        cohorts = {d if d in BUILT_IN_COHORTS else find(d): c for d, c in memory.cohorts.items()}
        return cls(with_paths(memory.settings, find), cohorts)

    def recall(self, given: Mapping[str, Any], from_file: bool) -> tuple[Record, Record]:
        """The user's settings for this run, and the part of them that came from memory.

        `data=` starts a study afresh. A config file without it keeps the remembered cohort. Other
        `--config` settings adjust the remembered study.
        """
        own = normalise(given)
        remembered = {} if "data" in own else dict(self.settings)
        if from_file:
            remembered = {key: remembered[key] for key in _COHORT_KEYS if key in remembered}
        if "steps" in own:  # Or a remembered `minutes` would override what was just asked for.
            remembered.pop("minutes", None)
        return merge(remembered, own), remembered

    def cohort(self, own: Record) -> Record:
        """The entry for these settings' `data`, which is added if it is new."""
        data = str(own.get("data", "demo"))
        if data not in self.cohorts:
            work = None if data in BUILT_IN_COHORTS else work_folder(data)
            self.cohorts[data] = (
                released.cohort(data, own)
                if work and is_released(work)
                else {"work": work, "defaults": latest_defaults(data)}
            )
        entry = self.cohorts[data]
        latest = own.get("defaults") == "latest"
        entry["defaults"] = _pinned(latest_defaults(data) if latest else entry["defaults"])
        return entry

    def remember(self, own: Record) -> None:
        """Save the user's settings, without those that hold for one run only."""
        settings = {key: value for key, value in own.items() if (key, value) not in _FOR_ONE_RUN}
        content = {"settings": settings, "folder": str(Path.cwd()), "cohorts": self.cohorts}
        write_json(MEMORY, {"format_version": FORMAT_VERSION, **content})


def _pinned(defaults: Record) -> Record:
    return {
        key: _pinned(value) if key == "kspace" else value
        for key, value in defaults.items()
        if key not in _NOT_PINNED
    }


def _find_moved(path: str, folder: str) -> str:
    """What lay inside the study's `folder` moved with it. What lay outside may have, too."""
    moved = str(Path(os.path.relpath(path, folder)).resolve())
    places = (moved, path) if Path(path).is_relative_to(folder) else (path, moved)
    return next(filter(os.path.exists, places), path)
