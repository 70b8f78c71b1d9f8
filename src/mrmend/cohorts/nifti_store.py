"""Where converted scans lie: `nifti/` in a folder of `mrmend convert`, or in a study's store."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mrmend.core.cache import Cache
from mrmend.core.errors import PassingError, UnusableScanError
from mrmend.core.files import Record, read_json
from mrmend.core.geometry import contiguous
from mrmend.core.hashing import digest
from mrmend.core.ownership import read_own_json, write_sealed_json
from mrmend.scans.formats import RELEASED_CACHE
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume

CACHE = ".mrmend-cache"


def identify(scan: Volume) -> Record:
    """`checksum` stands for the voxels in RAS order, and `key` for those and their places."""
    ras = scan.to_ras()
    content = hashlib.sha256(repr(ras.voxels.shape).encode())
    content.update(contiguous(ras.voxels).data)
    return {
        "checksum": content.hexdigest()[:20],
        "key": digest(content.hexdigest(), np.round(ras.affine, 3).tolist()),
    }


class NiftiStore:
    """A study's store. Each file is named for its content, so none is ever replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, Cache(folder / CACHE)

    @cached_property
    def released(self) -> dict[str, Record]:
        """By image id, what 0.3.0 or earlier converted here."""
        files = (self.folder / RELEASED_CACHE).glob("[!.]*.json")
        results = (result for file in files for result in read_json(file)["results"])
        return {result["image_id"]: result for result in results if "path" in result}

    def add(self, scan: Volume, image_id: str) -> Record:
        """Write the scan, and give its columns of `scans.tsv`."""
        identity = identify(scan)
        path = self._write(replace(scan, voxels=_compact(scan.voxels)), image_id, identity)
        return identity | {
            "image_id": image_id,
            "path": path,
            "shape": "x".join(map(str, scan.voxels.shape)),
            "voxel_mm": "x".join(f"{size:.4g}" for size in scan.spacing),
            "fingerprint": self.cache.fingerprint(self.folder / path),
        }

    def holds(self, record: Record) -> bool:
        """Whether the file is still as `add` left it."""
        return bool(self.cache.fingerprint(self.folder / record["path"]) == record["fingerprint"])

    def retire(self, record: Record) -> None:
        """The record's scan no longer gives this file. A study keeps it, for earlier settings."""

    def _write(self, scan: Volume, image_id: str, identity: Record) -> str:
        old = self.released.get(image_id, {})
        if old.get("key") == identity["key"] and self._checksum(old["path"]) == old["checksum"]:
            return str(old["path"])
        path = f"nifti/{image_id}-{digest(identity['key'], scan.header)}.nii.gz"
        write_volume(self.folder / path, scan)
        return path

    def _checksum(self, path: str) -> str | None:
        try:
            return str(identify(read_volume(self.folder / path))["checksum"])
        except UnusableScanError:
            return None


class NiftiFolder(NiftiStore):
    """The output of `mrmend convert`. Each file is named for its image id, and has a sidecar."""

    def retire(self, record: Record) -> None:
        """Remove the file and its sidecar, unless the user has changed it."""
        if self.holds(record):
            (self.folder / record["path"]).unlink()
            self._describe(record["image_id"], {})

    def _write(self, scan: Volume, image_id: str, identity: Record) -> str:
        path = f"nifti/{image_id}.nii.gz"
        if (self.folder / path).exists():
            ours = [identity["checksum"], self.released.get(image_id, {}).get("checksum")]
            if self._checksum(path) not in [None, *ours, self.cache.last(path)]:
                raise PassingError(f"{path} is not as mrmend wrote it, and would be lost: move it")
        write_volume(self.folder / path, scan)
        self.cache.put(path, "", identity["checksum"])
        self._describe(image_id, scan.acquisition)
        return path

    def _describe(self, image_id: str, acquisition: Record) -> None:
        sidecar = self.folder / "nifti" / f"{image_id}.json"
        if sidecar.exists() and read_own_json(sidecar) is None:
            return
        write_sealed_json(sidecar, acquisition) if acquisition else sidecar.unlink(missing_ok=True)


def _compact(voxels: np.ndarray) -> np.ndarray:
    """Whole numbers as int16, which halves the file and loses nothing."""
    with np.errstate(invalid="ignore"):
        integers = voxels.astype(np.int16)
    return integers if np.array_equal(integers, voxels) else voxels
