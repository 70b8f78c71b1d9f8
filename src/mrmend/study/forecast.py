"""The time and disk that a run will take, roughly. The constants are from docs/cluster.md."""

import shutil

from rich.filesize import decimal

from mrmend.artifacts.settings import NAMES
from mrmend.core.files import Record
from mrmend.runtime.allocation import Allocation
from mrmend.study import resources
from mrmend.study.layout import Study
from mrmend.study.sizes import Sizes

Job = tuple[str, Record]  # A rule's name, and its wildcards.

_TEST_SHARE = 0.2
_VOLUME_SECONDS = {"corrupt_test_set": 0.35, "reconstruct": 0.7, "strip": 0.25}  # At S = 128.
_START_SECONDS = 2.0  # Of any job.


def sentence(jobs: list[Job], study: Study, sizes: Sizes, allocation: Allocation) -> str:
    """Empty, if no job trains or writes volumes."""
    gpus = allocation.gpu_count
    cores = allocation.cores or allocation.threads(1)
    training, rest, disk, trainings = 0.0, _START_SECONDS * len(jobs), 0.0, 0
    for rule, wildcards in jobs:
        side, model = int(wildcards.get("size", 0)), wildcards.get("model", "")
        sized = sizes.of((model, side, 0)) if model in study.models else None
        if sized and rule in ("train", "tune"):
            tuning = study.settings["tuning"]
            share = len(tuning["rates"]) * tuning["share"] if rule == "tune" else 1
            training += share * resources.training_seconds(*sized, None if gpus else cores)
            disk, trainings = disk + 8 * sized[1].parameters, trainings + (rule == "train")
        elif rule == "conform" or rule in _VOLUME_SECONDS:
            count = _volumes(rule, wildcards.get("within", ""), study)
            rest += count * _VOLUME_SECONDS.get(rule, 0.1) * (side / 128) ** 3
            disk += count * 4 * side**3 * (rule != "strip")
            if sized and rule == "reconstruct":
                training += count * resources.pass_seconds(*sized, None if gpus else cores)
    if not disk and not trainings:
        return ""
    where = f"{gpus} GPU{'s' * (gpus > 1)}" if gpus else f"{cores} CPU core{'s' * (cores > 1)}"
    seconds = training / max(1, min(gpus, trainings)) + rest / cores
    return (
        f"Estimate for {len(jobs):,} jobs, of which {trainings} train: up to about "
        f"{_duration(seconds)} on {where}, and {decimal(int(disk))} of disk. "
        f"{decimal(shutil.disk_usage('.').free)} are free."
    )


def _volumes(rule: str, within: str, study: Study) -> float:
    """Of one shard."""
    on = study.test_set(within)
    scans = study.cohort_of(on).scans / on.shards
    if rule == "conform":
        return scans
    tested = 1 if on.has_own_scans or study.folds > 1 else _TEST_SHARE
    tested /= study.folds if rule != "corrupt_test_set" and not on.has_own_scans else 1
    return scans * tested * (on.draws + len(NAMES) * on.single_artifacts)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(2, round(seconds / 60))} minutes"
