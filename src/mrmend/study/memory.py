"""A folder remembers its study, so that a bare `snakemake` goes on with it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, read_json, write_json
from mrmend.study.settings import merge, normalise

MEMORY = Path(".mrmend-study.json")
FORMAT_VERSION = 1
_COHORT_KEYS = ("data", "include", "exclude", "sample_sheet", "subject_pattern", "patterns")


def recall(given: Mapping[str, Any], from_file: bool) -> tuple[Record, Record]:
    """The user's settings for this run, and the part of them that came from memory.

    `data=` starts a study afresh. A config file without it keeps the remembered cohort. Other
    `--config` settings adjust the remembered study.
    """
    own = normalise(given)
    if "data" in own or not MEMORY.exists():
        return own, {}
    try:
        remembered = read_json(MEMORY)["settings"]
    except (ValueError, KeyError, TypeError) as error:
        raise MrmendError(f"{MEMORY} is damaged. Give `--config data=...` again.") from error
    if from_file:
        remembered = {key: remembered[key] for key in _COHORT_KEYS if key in remembered}
    if "steps" in own:  # Or a remembered `minutes` would override what was just asked for.
        remembered.pop("minutes", None)
    return merge(remembered, own), remembered


def remember(settings: Record) -> None:
    write_json(MEMORY, {"format_version": FORMAT_VERSION, "settings": settings})
