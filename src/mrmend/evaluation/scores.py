"""Score each draw against its clean scan."""

import logging
import math
from functools import lru_cache

import numpy as np

from mrmend.artifacts.settings import label
from mrmend.cohorts.seen import was_seen
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.metrics import PSNR_CAP_DB, dice, mean_squared_error, psnr
from mrmend.core.plugins import load_function
from mrmend.core.ssim import ssim
from mrmend.evaluation import SHIPPED, UNCORRECTED
from mrmend.evaluation.metrics import IDENTITY
from mrmend.evaluation.tissue_volumes import tissue_errors
from mrmend.scans.io import read_volume

logger = logging.getLogger(__name__)


def score_shard(draws: StrPath, measures: dict[str, Record], manifest: StrPath) -> None:
    """Write the `score` of each draw that the manifest `draws` lists."""
    rows = [score(draw, measures) for draw in read_json(draws)]
    if failed := [row for row in rows if math.isnan(row["mse"])]:
        logger.warning("%s gave %d outputs that are not finite", failed[0]["model"], len(failed))
    write_json(manifest, rows)


def score(draw: Record, measures: dict[str, Record]) -> Record:
    """A draw's rows of `metrics.tsv` and `measures.tsv`, but for its gains."""
    image, clean = read_volume(draw["volume"]).voxels, _voxels(draw["clean"])
    row = {key: draw[key] for key in (*IDENTITY, "alone")} | draw.get("cost", {})
    row["artifacts"] = label(artifact["name"] for artifact in draw["applied"])
    row |= (_against_twin if "brain" in draw else _against_cube)(draw, image, clean)
    if not draw["alone"]:
        mask, reference, floor = (
            _voxels(draw[k]) > 0 for k in ("mask", "clean_mask", "floor_mask")
        )
        row["dice"], row["dice_floor"] = dice(reference, mask), dice(reference, floor)
        row["bet_failed"] = not (mask.any() and reference.any())
        row["seen"] = draw["model"] == SHIPPED and was_seen(draw)
        row |= tissue_errors(image, clean, reference)
        for name, entry in measures.items():
            failed = math.isnan(row["mse"])
            row[name] = math.nan if failed else _own(entry["function"], image, clean, reference)
    return row


def _against_cube(draw: Record, image: np.ndarray, clean: np.ndarray) -> Record:
    mse = mean_squared_error(image, clean)
    in_head = mean_squared_error(image, clean, _voxels(draw["head"]) > 0)
    return {"mse": mse, "psnr": psnr(mse), "psnr_head": psnr(in_head), "ssim": ssim(image, clean)}


def _against_twin(draw: Record, image: np.ndarray, still: np.ndarray) -> Record:
    """With smooth shading divided out: in the eroded brain, but for `psnr_head`."""
    from mrmend.evaluation.pairs import Twin  # SimpleITK is slow to import.

    if not np.isfinite(image).all():
        return dict.fromkeys(("mse", "psnr", "psnr_head", "ssim"), math.nan)
    brain = read_volume(draw["brain"])
    twin = Twin.of(still, brain.voxels > 0, brain.spacing)
    error, own = twin.error(image)[twin.box], twin.normalised[twin.box]
    covered = (_voxels(draw["head"]) > 0) & (still != 0)  # The still scan may show less of it.
    mse = float(np.square(error)[twin.brain[twin.box]].mean())
    in_head = Twin(still, covered, twin.spacing).mse(image)
    row = {"mse": mse, "psnr": psnr(mse), "psnr_head": psnr(in_head)}
    if draw["model"] == UNCORRECTED:
        row["smoothing_gain"] = min(PSNR_CAP_DB, draw["psnr_smoothed"]) - row["psnr"]
    return row | {"ssim": ssim(own + error, own)}


def _own(path: str, *volumes: np.ndarray) -> float:
    value = load_function(path)(*(volume.copy() for volume in volumes))
    try:
        return float(value) if math.isfinite(value) else math.nan
    except TypeError:
        raise MrmendError(f"'{path}' must return one number, but gave {value!r:.40}.") from None


@lru_cache(maxsize=8)
def _voxels(path: str) -> np.ndarray:
    """A scan's draws come one after another, and share their clean volume and its masks."""
    return read_volume(path).voxels
