"""Apply a model or a method to a stored test set, and note what each volume cost."""

import logging
import resource
import time
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from mrmend.cohorts.folds import in_fold
from mrmend.core.cache import sha256
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_json
from mrmend.core.head import intensity_scale
from mrmend.evaluation import methods
from mrmend.runtime import devices
from mrmend.runtime.host import processor
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)


def reconstruct_shard(
    model: str,
    training: int,
    trained: Iterable[StrPath],
    draws: StrPath,
    method: Record,
    postprocess: list[str],
    store: StrPath,
    manifest: StrPath,
) -> None:
    """Give each draw's record the `volume` that is made of its corrupted one, and its `cost`.

    That is by the model whose manifest is in `trained`, or else by the `method`. Under
    cross-validation, a training takes only the draws of its own fold.
    """
    reuse_freed_memory()
    records = read_json(draws)
    for summary in read_manifests(trained):
        method = {"weights": summary["weights"], "class": summary["recipe"]["network"]}
        # Retrained weights must never be credited with the volumes of earlier ones.
        store = Path(store, sha256(summary["weights"])[:10])
        records = [draw for draw in in_fold(records, training) if draw["split"] == "test"]
    loaded = cache(partial(methods.load, method))
    for draw in records:
        source = Path(draw["volume"])
        target = Path(store, source.parent.name, source.name)
        cost = target.with_suffix(".json")
        if not target.exists():
            apply, corrupted, start = loaded(), read_volume(source), time.perf_counter()
            voxels = postprocessed(apply(corrupted, "brain" in draw), postprocess)
            write_json(cost, _cost(time.perf_counter() - start, method))
            write_volume(target, Volume(voxels, corrupted.affine))
            logger.debug("Reconstructed %s", source.name)
        repeat = training // len(draw.get("sides", [0]))
        draw |= {"model": model, "repeat": repeat, "volume": str(target)}
        draw["cost"] = read_json(cost) if cost.exists() else {}
    write_json(manifest, records)


def postprocessed(voxels: np.ndarray, steps: list[str]) -> np.ndarray:
    """What the protocol tells of every clean cube: no voxel is negative, and bright tissue is 1."""
    if not np.isfinite(voxels).all():
        return voxels
    voxels = voxels.clip(min=0) if "clamp" in steps else voxels
    return voxels / np.float32(intensity_scale(voxels) or 1) if "rescale" in steps else voxels


def _cost(seconds: float, method: Record) -> Record:
    device = devices.best_device()
    if "command" in method:
        memory, hardware = devices.resident_mb(resource.RUSAGE_CHILDREN), processor()
    else:
        memory, hardware = devices.peak_memory_mb(device), devices.describe(device)
    return {"seconds": seconds, "peak_memory_mb": memory, "hardware": hardware}
