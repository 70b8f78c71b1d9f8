"""One scan's result: a volume, and a sealed sidecar that says which content it was made from."""

import os
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

from mrmend import __version__
from mrmend.core.cache import Cache
from mrmend.core.errors import NotAScanError, UnusableScanError
from mrmend.core.files import Record, atomic
from mrmend.core.hashing import digest
from mrmend.core.ownership import read_own_json, write_sealed_json
from mrmend.correction import review
from mrmend.correction.corrector import Corrector
from mrmend.correction.jobs import Job, sidecar_of
from mrmend.correction.reading import read_job
from mrmend.mend.scan import Repaired
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.contents import is_skull_stripped
from mrmend.scans.formats import stem
from mrmend.scans.io import write_volume
from mrmend.scans.mark import Mark

_LONGEST_NAME = 255  # In bytes, on every common file system.


@dataclass(frozen=True)
class Storage:
    """How results are written: as 16-bit integers, and with the shading that was removed."""

    int16: bool = False
    field: bool = False


class Result:
    """What lies at `path`. `report` is None unless mrmend wrote its sidecar, and nobody edited it.

    A report has the fingerprints of its `input` and of its `output`. Those of 0.3.0 have neither.
    """

    def __init__(self, path: Path, cache: Cache) -> None:
        self.path, self.sidecar, self.cache = path, sidecar_of(path), cache
        self.field = _field_of(path)

    @cached_property
    def fields(self) -> Record:
        """The sidecar's content; empty unless it is mrmend's own."""
        return read_own_json(self.sidecar, released_key="mrmend") or {}

    @property
    def report(self) -> Record | None:
        report = self.fields.get("mrmend")
        return report | {"path": str(self.path)} if isinstance(report, dict) else None

    def is_intact(self) -> bool:
        """Whether the volume is byte for byte as mrmend wrote it."""
        written = (self.report or {}).get("output")
        return bool(written) and written == self.cache.fingerprint(self.path)

    def is_current(self, job: Job, corrector: Corrector, storage: Storage) -> bool:
        """Whether repairing the job's scan again would give this very result."""
        report, key = self.report or {}, _key(job, self.cache, corrector, storage)
        made = (report.get("key"), report.get("outdated"))
        return made == (key, None) and self.is_intact() and self._owns_field() == storage.field

    def _owns_field(self) -> bool:
        written = (self.report or {}).get("field")
        return bool(written) and written == self.cache.fingerprint(self.field)

    def check_is_free(self, storage: Storage, replace_any_volume: bool) -> None:
        """Refuse, before any work, to lose a file that is not mrmend's."""
        check_name(self.sidecar, self.path, *[self.field] * storage.field)
        if storage.field and os.path.lexists(self.field) and not self._owns_field():
            raise UnusableScanError(f"{self.field.name} is not mrmend's, and would be lost")
        if os.path.lexists(self.sidecar) and not self.report:
            raise UnusableScanError(
                f"{self.sidecar.name} is not mrmend's, or was edited, and would be lost"
            )
        if replace_any_volume or not os.path.lexists(self.path):
            return
        if not self.report:
            raise UnusableScanError(
                f"{self.path.name} exists in the output, and mrmend did not write it"
            )
        if "output" in self.report and not self.is_intact():
            raise UnusableScanError(
                f"its result was edited: move {self.path.name} to get a new one"
            )

    def make(
        self,
        job: Job,
        corrector: Corrector,
        storage: Storage,
        keep: Callable[[Record, dict[str, bytes]], None],
    ) -> Record:
        """Repair the scan. `keep` gets the report and the pictures before the result appears."""
        if self.path.exists() and any(self.path.samefile(f.path) for f in [*job.files, *job.mask]):
            raise UnusableScanError("the output is the input, which is never overwritten")
        reuse_freed_memory()
        content, key = input_key(job, self.cache), _key(job, self.cache, corrector, storage)
        scan, fields = read_job(job, self.cache)
        if Mark.read(scan.description):
            raise NotAScanError("it is an earlier result of mrmend correct")
        mask = job.read_mask()
        self.cache.confirm(content, [*job.files, *job.sidecars])
        fields |= {"Sources": [f"bids:raw:{job.scan}"]} if job.suffix else {}
        fields["SkullStripped"] = fields.get("SkullStripped") is True or is_skull_stripped(scan)
        repaired = corrector.repair(scan, mask)
        report = {"scan": job.scan, **corrector.report(repaired)}
        report |= {"repairs_allowed": [*corrector.repairs], "repairs_forced": [*corrector.forced]}
        report |= {"weights": corrector.identity, "version": __version__, "input": content}
        with atomic(self.path) as partial:
            write_volume(
                partial, replace(repaired.result, description=str(repaired.mark)), storage.int16
            )
            report |= {"key": key, "output": Cache().fingerprint(partial)}
            keep(report, review.draw(repaired))
            self._remove_volumes()
            report |= {"field": self._write_field(repaired)} if storage.field else {}
            self._describe(fields, report)
        return report | {"path": str(self.path)}

    def _write_field(self, repaired: Repaired) -> str | None:
        """It is 1 everywhere if no shading was removed."""
        volume, field = repaired.before.volume, repaired.field
        voxels = (volume.new_ones(volume.shape) if field is None else field).numpy()
        write_volume(self.field, replace(repaired.scan.from_ras(voxels), description=""))
        return Cache().fingerprint(self.field)

    def _remove_volumes(self) -> None:
        if self._owns_field():
            self.field.unlink()
        self.path.unlink(missing_ok=True)

    def withdraw(self, why: str, remove: bool) -> bool:
        """Remove it, or else mark it as outdated. Says whether a volume stays.

        Only a volume that is provably as mrmend wrote it is ever removed.
        """
        if not self.report:
            return False
        if (remove and self.is_intact()) or not self.path.exists():
            self._remove_volumes()
            self.sidecar.unlink(missing_ok=True)
            return False
        self._describe(self.fields, self.fields["mrmend"] | {"outdated": why})
        return True

    def _describe(self, fields: Record, report: Record) -> None:
        text = f"OUTDATED: {report['outdated']}" if "outdated" in report else review.summary(report)
        self.fields = fields | {"Description": text, "mrmend": report}
        write_sealed_json(self.sidecar, self.fields)


def input_key(job: Job, cache: Cache) -> str:
    """Stands for the content of the job's scan and its sidecars."""
    return cache.key([*job.files, *job.sidecars])


def check_name(*paths: Path) -> None:
    """Refuse a file name that is too long to be written."""
    if any(len(os.fsencode(path.name)) > _LONGEST_NAME for path in paths):
        raise UnusableScanError(f"its result's name would be too long: over {_LONGEST_NAME} bytes")


def _key(job: Job, cache: Cache, corrector: Corrector, storage: Storage) -> str:
    options = (corrector.repairs, corrector.forced, astuple(storage), cache.key(job.mask))
    settings = (job.scan, corrector.identity["sha256"], options, __version__)
    return digest(input_key(job, cache), settings, length=16)


def _field_of(path: Path) -> Path:
    """In BIDS, another `desc` tells it from the result."""
    name, marked, suffix = stem(path.name).rpartition("mrmend_")
    is_bids = marked and "_desc-" in name
    return path.with_name(
        f"{name}mrmendfield_{suffix}.nii.gz" if is_bids else f"{stem(path.name)}_field.nii.gz"
    )
