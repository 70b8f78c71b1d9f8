"""Brain masks of the Bernoulli draws. Each is kept beside its volume, and a failed one is empty."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mrmend.brainmask.strip import CROP_MM, LARGEST_BRAIN_ML, strip
from mrmend.cohorts.folds import is_tested
from mrmend.core.errors import MrmendError, PassingError, UnusableScanError
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_json
from mrmend.core.hashing import derive_seed
from mrmend.core.head import lowest_plane
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

FLOOR_NOISE = 1e-4  # The σ, as a share of bright tissue, that the protocol adds for BET's floor.
# A reference mask must be a plausible brain. A draw's mask may spill over the whole head and still
# have a Dice worth measuring: scoring it 0 would turn a small overshoot into a gain or loss near 1.
LARGEST_HEAD_ML = 6000


def probe(conformed: Iterable[StrPath], engine: str, tag: str, manifest: StrPath) -> None:
    """Strip one scan, so that a broken engine stops the run before any training."""
    scan = read_manifests(conformed)[0]
    _check_engine(engine)
    write_json(
        manifest, [{"scan": scan["scan"], "mask": _stored(scan, scan["clean"], engine, tag)}]
    )


def strip_clean_shard(conformed: StrPath, engine: str, tag: str, manifest: StrPath) -> None:
    """Strip each clean test scan; and again with 0.01% of noise, which shows BET's own spread."""
    records = [
        {
            **scan,
            "clean_mask": _stored(scan, scan["clean"], engine, tag),
            "floor_mask": _stored(scan, scan["clean"], engine, f"{tag}_floor", FLOOR_NOISE),
        }
        for scan in filter(is_tested, read_json(conformed))
    ]
    write_json(manifest, records)


def strip_shard(
    draws: StrPath, references: StrPath, engine: str, tag: str, manifest: StrPath
) -> None:
    """Add the masks of each draw's `volume` and of its clean scan to its record."""
    clean = {scan["scan"]: scan for scan in read_json(references)}
    records = read_json(draws)
    for draw in records:
        if not draw["alone"]:
            draw["mask"] = _stored(draw, draw["volume"], engine, tag)
            draw |= {key: clean[draw["scan"]][key] for key in ("clean_mask", "floor_mask")}
    write_json(manifest, records)


def _stored(scan: Record, path: str, engine: str, tag: str, noise: float = 0.0) -> str:
    target = Path(path).with_name(f"{Path(path).stem}_{tag}.nii.gz")
    if not target.exists():
        volume, head = read_volume(path), read_volume(scan["head"])
        if noise:
            random = np.random.default_rng(derive_seed("floor", scan["scan"]))
            volume.voxels[:] += noise * random.standard_normal(volume.voxels.shape)
        is_reference = path == scan["clean"] and not noise
        largest = LARGEST_BRAIN_ML if is_reference else LARGEST_HEAD_ML
        try:  # The crop comes from the clean scan's head, so it is the same for all its draws.
            mask = strip(
                volume, engine, lowest_plane(head.voxels, head.spacing[2], CROP_MM), largest
            )
        except PassingError:
            raise
        except UnusableScanError as error:
            logger.debug("BET failed on %s: %s", path, error)
            if is_reference or engine == "fsl":  # FSL also fails when the disk is full.
                _check_engine(engine)
            mask = Volume(np.zeros(volume.voxels.shape, bool), volume.affine)
        write_volume(target, mask)
    return str(target)


def _check_engine(engine: str) -> None:
    """Failed masks are stored for good, so a broken install must not pass for a difficult scan."""
    try:
        strip(phantom(0, voxel_mm=4)[0], engine)
    except UnusableScanError as error:
        raise MrmendError(
            f"The {engine} engine fails even on a synthetic head: {error}."
        ) from error
