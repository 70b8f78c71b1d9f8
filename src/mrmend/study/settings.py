"""Merge the defaults, the demo's sizes and the user's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.scans.formats import TABLE_SUFFIX
from mrmend.study.schema import coerce, validate

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; a checkout has it beside `src`.
INSTALLED = (_PACKAGE / "pipeline").is_dir()
PIPELINE = _PACKAGE / "pipeline" if INSTALLED else _PACKAGE.parents[1]
BUILT_IN_COHORTS = ("demo", "ixi")


def read_config(path: Path) -> Record:
    try:
        content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise MrmendError(f"'{path}' is not valid YAML: {error}") from error
    if not isinstance(content, dict | None):
        raise MrmendError(f"'{path}' must hold lines of the form `key: value`.")
    return content or {}


def schema() -> Record:
    return read_config(PIPELINE / "workflow" / "schemas" / "config.schema.yaml")


def normalise(given: Mapping[str, Any]) -> Record:
    """The user's settings with their proper types, and with paths that work from any folder."""
    settings = coerce(dict(given), schema())
    for key in ("data", "sample_sheet"):
        if isinstance(settings.get(key), str) and settings[key] not in ("", *BUILT_IN_COHORTS):
            settings[key] = str(Path(settings[key]).expanduser().resolve())
    for key in ("include", "exclude"):
        if isinstance(settings.get(key), list):
            settings[key] = [
                str(Path(entry).expanduser().resolve())
                if TABLE_SUFFIX.search(str(entry))
                else entry
                for entry in settings[key]
            ]
    return dict(settings)


def resolve(given: Mapping[str, Any]) -> Record:
    """Complete, valid settings. The demo's sizes apply to the demo cohort alone."""
    own = normalise(given)
    settings = {"data": "demo"} | read_config(PIPELINE / "config" / "config.yaml")
    if own.get("data", settings["data"]) == "demo":
        settings = merge(settings, read_config(PIPELINE / "config" / "demo.yaml"))
    settings = normalise(merge(settings, own))
    if not settings["data"]:
        raise MrmendError("These settings need your scans. Add: --config data=FOLDER")
    validate(settings, schema())
    for resolution in settings["resolutions"]:
        if at(settings["training"]["accumulation"], resolution) % settings["gpus"]:
            raise MrmendError(
                f"With `gpus: {settings['gpus']}`, `training.accumulation` must be a multiple of "
                "that: each GPU takes an equal share of a step's batches."
            )
    if settings["style"] != "torchio":
        settings["artifacts"] = settings["artifacts"] | {"style": settings["style"]}
    return settings


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> Record:
    """Merge recursively. A value that is given by resolution is replaced whole."""
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(merged.get(key), dict) and not _by_resolution(merged[key])
        if nested and value is None:  # A heading with nothing under it.
            continue
        merged[key] = merge(merged[key], value) if nested and isinstance(value, dict) else value
    return merged


def at(settings: Any, resolution: int) -> Any:
    """Of each value like `{64: a, 128: b}`, take that of the largest resolution up to this."""
    if _by_resolution(settings):
        sizes = sorted(settings, key=int)
        return settings[next((s for s in reversed(sizes) if int(s) <= resolution), sizes[0])]
    if isinstance(settings, dict):
        return {key: at(value, resolution) for key, value in settings.items()}
    return settings


def _by_resolution(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(str(key).isdigit() for key in value)
