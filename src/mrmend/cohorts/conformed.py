"""Conform a cohort's scans, and keep them in a store."""

import logging
from pathlib import Path

from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.hashing import shard_of
from mrmend.core.head import head_mask
from mrmend.scans.conform import conform
from mrmend.scans.io import read_scan, write_volume
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

_IDENTITY = ("subject", "scan", "split", "sides", "key", "checksum")


def conform_shard(
    cohort: StrPath, shard: int, shards: int, size: int, store: StrPath, manifest: StrPath
) -> None:
    """Conform one shard of the cohort, and keep each volume and its head mask in `store`."""
    records: list[Record] = []
    for scan in read_json(cohort):
        if shard_of(scan["subject"], shards) != shard:
            continue
        name = f"{scan['scan']}-{scan['key']}"
        clean, head = Path(store, f"{name}.nii"), Path(store, f"{name}_head.nii.gz")
        if not (clean.exists() and head.exists()):
            cube = conform(read_scan(scan["path"]), size)
            write_volume(head, Volume(head_mask(cube.voxels, cube.spacing), cube.affine))
            write_volume(clean, cube)
            logger.debug("Conformed %s", scan["scan"])
        identity = {key: scan[key] for key in _IDENTITY if key in scan}
        records.append({**identity, "clean": str(clean), "head": str(head)})
    write_json(manifest, records)
