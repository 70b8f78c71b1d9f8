"""A test set of real pairs. Each moved scan keeps its grid, and its still twin is brought to it."""

import logging
from pathlib import Path

import numpy as np

from mrmend.brainmask.strip import strip
from mrmend.cohorts.nifti_store import CACHE, identify
from mrmend.cohorts.pair_table import read_pairs
from mrmend.cohorts.split import strangers
from mrmend.core.cache import Cache
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.hashing import shard_of
from mrmend.core.head import head_mask, intensity_scale
from mrmend.evaluation import REAL, UNCORRECTED
from mrmend.evaluation.pairs import register
from mrmend.scans.io import write_volume
from mrmend.scans.reader import files_of, read_input
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

_REVISION = 1
_FILES = {"volume": ".nii", "clean": "_still.nii", "head": "_head.nii.gz", "brain": "_brain.nii.gz"}
# Four pairs of MR-ART reach 0.98, and four of different people in IXI 0.60 to 0.65.
_LEAST_CORRELATION = 0.75


def register_shard(
    table: StrPath,
    study: StrPath,
    shard: int,
    shards: int,
    size: int,
    store: StrPath,
    manifest: StrPath,
) -> None:
    """List one shard's pairs as draws, but for the people whom the `study` trains on."""
    cache, records = Cache(Path(store, CACHE)), []
    for pair in read_pairs(Path(table)):
        if shard_of(pair["subject"], shards) == shard:
            identity = {"model": UNCORRECTED, "resolution": size, "repeat": 0, "draw": 0}
            identity |= {"split": "test", "alone": False, "applied": [{"name": REAL}]}
            records.append(pair | identity | _stored(pair, Path(store), cache))
    write_json(manifest, strangers(records, read_json(study)))


def _stored(pair: Record, store: Path, cache: Cache) -> Record:
    moved, still = (Path(pair[role]) for role in ("corrupted", "clean"))
    try:
        key = cache.key([*files_of(moved), *files_of(still)], _REVISION)[:10]
        paths = {role: str(store / f"{pair['scan']}-{key}{end}") for role, end in _FILES.items()}
        facts = store / f"{pair['scan']}-{key}.json"
        if not (facts.exists() and all(Path(path).exists() for path in paths.values())):
            write_json(facts, _register(read_input(moved), read_input(still), paths))
            logger.debug("Registered %s", pair["scan"])
    except UnusableScanError as error:
        raise MrmendError(f"The pair of '{moved.name}': {str(error).rstrip('.')}.") from error
    return paths | dict(read_json(facts))


def _register(moved: Volume, still: Volume, paths: dict[str, str]) -> Record:
    """Both get the moved scan's brightness, with its bright tissue at 1."""
    moved, checksum = moved.to_ras(), identify(still)["checksum"]
    moved = Volume(moved.voxels / np.float32(intensity_scale(moved.voxels)), moved.affine)
    try:
        twin = register(still.to_ras(), moved, brain := strip(moved).voxels)
    except RuntimeError as error:
        raise UnusableScanError("its two scans cannot be registered") from error
    own, other = moved.voxels[twin.brain], twin.still[twin.brain]
    if not (other.std() and np.corrcoef(own, other)[0, 1] >= _LEAST_CORRELATION):
        raise UnusableScanError("its two scans are not of one person, or not of one contrast")
    clean = twin.still * np.float32(own.mean() / other.mean())
    volumes = (moved.voxels, clean, head_mask(moved.voxels, moved.spacing), brain)
    for path, voxels in zip(paths.values(), volumes, strict=True):
        write_volume(path, Volume(voxels, moved.affine))
    return {"checksum": checksum, "psnr_smoothed": twin.psnr_smoothed(moved.voxels)}
