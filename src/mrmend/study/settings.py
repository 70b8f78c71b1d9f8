"""Merge the defaults, the demo's sizes and the user's settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mrmend.core.config import PIPELINE, packaged_config, read_config
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.scans.formats import TABLE_SUFFIX
from mrmend.study.schema import coerce, validate

BUILT_IN_COHORTS = ("demo", "ixi")
MRART = "mrart"
# The keys that hold a path, and the words that they take in its place.
_PATHS = {"data": BUILT_IN_COHORTS, "sample_sheet": (), "pairs": (MRART,), "weights": ()}


def schema() -> Record:
    return read_config(PIPELINE / "workflow" / "schemas" / "config.schema.yaml")


def normalise(given: Mapping[str, Any]) -> Record:
    """The user's settings with their proper types, and with paths that work from any folder."""
    return with_paths(coerce(dict(given), schema()), lambda p: str(Path(p).expanduser().resolve()))


def with_paths(given: Mapping[str, Any], change: Callable[[str], str]) -> Record:
    """The settings, with `change` applied to each path of a cohort, a test set or a method."""
    settings = dict(given)
    for key, words in _PATHS.items():
        if isinstance(settings.get(key), str) and settings[key] not in ("", *words):
            settings[key] = change(settings[key])
    for key in ("test_sets", "methods"):
        if isinstance(entries := settings.get(key), dict):
            settings[key] = {
                name: with_paths(entry, change) if isinstance(entry, dict) else entry
                for name, entry in entries.items()
            }
    for key in ("include", "exclude"):
        if isinstance(settings.get(key), list):
            settings[key] = [change(e) if TABLE_SUFFIX.search(str(e)) else e for e in settings[key]]
    return settings


def latest_defaults(data: object) -> Record:
    """The demo's sizes apply to the demo cohort alone."""
    defaults = merge(packaged_config(), packaged_config("demo") if data == "demo" else {})
    return dict(coerce(defaults, schema()))


def resolve(given: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> Record:
    """Complete, valid settings. The defaults that a study has `remembered` replace today's.

    Only keys, and whole networks, that did not exist then come from today's.
    """
    own = normalise(given)
    settings: Record = {"data": "demo"} | latest_defaults(own.get("data", "demo"))
    for key, value in (remembered or {}).items():
        settings[key] = settings[key] | value if isinstance(value, dict) else value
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
