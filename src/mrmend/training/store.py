"""Trained models on disk: each in a folder named for its recipe and its scans, never replaced."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from mrmend.cohorts.folds import in_fold
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_json
from mrmend.core.hashing import digest
from mrmend.runtime.locks import open_lock, take
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.training.loop import CHECKPOINT, SUMMARY, WEIGHTS, Run
from mrmend.training.recipe import Recipe

logger = logging.getLogger(__name__)


def trained(
    name: str,
    recipe: Recipe,
    scans: list[Record],
    store: StrPath,
    start: str | None = None,
    processes: int = 1,
    elsewhere: Sequence[StrPath] = (),
    show: Callable[[list[Record]], None] = lambda curve: None,
) -> Record:
    """The summary of a model, with the path of its `weights`. Trains it if the store lacks it.

    It is also looked for in the stores `elsewhere`. Training begins from the weights `start`.
    Its curve is given to `show` as it grows.
    """
    scans = [scan for scan in in_fold(scans, recipe.repeat) if scan["split"] != "test"]
    identity = sorted((scan["split"], scan["scan"], scan["key"]) for scan in scans)
    key = digest(asdict(recipe), identity, *filter(None, [start]))
    folders = [Path(each, key) for each in (store, *elsewhere)]
    begun = (f for file in (WEIGHTS, CHECKPOINT) for f in folders if (f / file).exists())
    folder = next(begun, folders[0])
    with open_lock(folder / ".lock") as lock:
        if not take(lock):  # A job can outlive the Snakemake that started it.
            logger.info("%s: waiting for any other process that trains it", name)
            take(lock, wait=True)
        if (folder / SUMMARY).exists() and (folder / WEIGHTS).exists():
            logger.info("%s: already trained, in %s", name, folder)
            summary = read_json(folder / SUMMARY)
        else:
            reuse_freed_memory()
            summary = Run(name, recipe, scans, folder, start, processes).train(show)
    show(summary["curve"])
    return {**summary, "weights": str(folder / WEIGHTS)}


def tune(
    model: str,
    settings: Record,
    rates: list[float],
    share: float,
    conformed: Iterable[StrPath],
    store: StrPath,
    manifest: StrPath,
    processes: int = 1,
    elsewhere: Sequence[StrPath] = (),
) -> None:
    """Train for `share` of the budget at each learning rate, and record the validation scores."""
    recipe, scans, trials = Recipe(**settings), read_manifests(conformed), []
    short = replace(
        recipe,
        steps=recipe.steps and max(1, round(recipe.steps * share)),
        minutes=recipe.minutes and recipe.minutes * share,
        validations=1,
    )
    for rate in rates:
        trial = replace(short, learning_rate=rate)
        summary = trained(f"{model} at {rate:g}", trial, scans, store, None, processes, elsewhere)
        score = math.nan if summary["diverged"] else summary["validation_psnr"]
        trials.append({"learning_rate": rate, "validation_psnr": score, "steps": summary["steps"]})
    write_json(manifest, trials)


def train(
    model: str,
    settings: Record,
    trials: Iterable[StrPath],
    conformed: Iterable[StrPath],
    store: StrPath,
    manifest: StrPath,
    processes: int = 1,
    elsewhere: Sequence[StrPath] = (),
    show: Callable[[list[Record]], None] = lambda curve: None,
) -> None:
    """Train one model, at the best learning rate of its `trials` if it has any."""
    recipe, tried = Recipe(**settings), read_manifests(trials)
    if tried:
        stable = [trial for trial in tried if math.isfinite(trial["validation_psnr"])]
        if not stable:
            raise MrmendError(f"'{model}' diverged at every learning rate in `tuning.rates`.")
        best = max(stable, key=lambda trial: trial["validation_psnr"])
        recipe = replace(recipe, learning_rate=best["learning_rate"])
    scans = read_manifests(conformed)
    summary = trained(model, recipe, scans, store, None, processes, elsewhere, show)
    identity = {"model": model, "resolution": recipe.resolution, "repeat": recipe.repeat}
    write_json(manifest, [{**identity, **summary, "trials": tried}])
