"""Score each draw against its clean scan."""

import logging
import math
from functools import lru_cache

import numpy as np

from mrmend.artifacts.settings import label
from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.metrics import dice, mean_squared_error, psnr
from mrmend.core.ssim import ssim
from mrmend.evaluation.metrics import IDENTITY
from mrmend.scans.io import read_volume

logger = logging.getLogger(__name__)


def score_shard(draws: StrPath, manifest: StrPath) -> None:
    """Write the `score` of each draw that the manifest `draws` lists."""
    rows = [score(draw) for draw in read_json(draws)]
    if failed := [row for row in rows if math.isnan(row["mse"])]:
        logger.warning("%s gave %d outputs that are not finite", failed[0]["model"], len(failed))
    write_json(manifest, rows)


def score(draw: Record) -> Record:
    """A draw's row of `metrics.tsv`, but for its gains."""
    image, clean = read_volume(draw["volume"]).voxels, _voxels(draw["clean"])
    mse = mean_squared_error(image, clean)
    row = {key: draw[key] for key in (*IDENTITY, "alone")} | {
        "artifacts": label(artifact["name"] for artifact in draw["applied"]),
        "mse": mse,
        "psnr": psnr(mse),
        "psnr_head": psnr(mean_squared_error(image, clean, _voxels(draw["head"]) > 0)),
        "ssim": ssim(image, clean),
    }
    if not draw["alone"]:
        mask, reference, floor = (
            _voxels(draw[k]) > 0 for k in ("mask", "clean_mask", "floor_mask")
        )
        row["dice"], row["dice_floor"] = dice(reference, mask), dice(reference, floor)
        row["bet_failed"] = not (mask.any() and reference.any())
    return row


@lru_cache(maxsize=8)
def _voxels(path: str) -> np.ndarray:
    """A scan's draws come one after another, and share their clean volume and its masks."""
    return read_volume(path).voxels
