"""One scan's result: a volume, and a sealed sidecar that says which content it was made from."""

import os
from collections.abc import Callable
from dataclasses import replace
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
from mrmend.correction.pictures import draw
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.contents import check_is_mri, is_skull_stripped
from mrmend.scans.io import REPAIRED, write_volume
from mrmend.scans.sidecars import read_sidecars
from mrmend.scans.volume import Volume

_LONGEST_NAME = 255  # In bytes, on every common file system.


class Result:
    """What lies at `path`. `report` is None unless mrmend wrote its sidecar, and nobody edited it.

    A report has the fingerprints of its `input` and of its `output`. Those of 0.3.0 have neither.
    """

    def __init__(self, path: Path, cache: Cache) -> None:
        self.path, self.sidecar, self.cache = path, sidecar_of(path), cache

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

    def is_current(self, job: Job, corrector: Corrector) -> bool:
        """Whether repairing the job's scan again would give this very result."""
        report = self.report or {}
        made = (report.get("key"), report.get("outdated"))
        return made == (_key(job, input_key(job, self.cache), corrector), None) and self.is_intact()

    def check_is_free(self, replace_any_volume: bool) -> None:
        """Refuse, before any work, to lose a file that is not mrmend's."""
        check_name(self.sidecar, self.path)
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

    def make(self, job: Job, corrector: Corrector, keep: Callable[[Record, bytes], None]) -> Record:
        """Repair the scan. `keep` is given the report and the picture before the result appears."""
        if self.path.exists() and any(self.path.samefile(file.path) for file in job.files):
            raise UnusableScanError("the output is the input, which is never overwritten")
        reuse_freed_memory()
        content = input_key(job, self.cache)
        scan, fields = _read(job, self.cache)
        self.cache.confirm(content, [*job.files, *job.sidecars])
        fields["SkullStripped"] = fields.get("SkullStripped") is True or is_skull_stripped(scan)
        repaired, found = corrector(scan)
        picture = draw(scan, repaired, found["intensity_scale"])
        report = {"scan": job.scan, **found, "repairs_allowed": list(corrector.repairs)}
        report |= {"weights": corrector.identity, "version": __version__, "input": content}
        with atomic(self.path) as partial:
            write_volume(partial, replace(repaired, description=REPAIRED))
            report |= {"key": _key(job, content, corrector), "output": Cache().fingerprint(partial)}
            keep(report, picture)
            self.path.unlink(missing_ok=True)
            self._describe(fields, report)
        return report | {"path": str(self.path)}

    def withdraw(self, why: str, remove: bool) -> bool:
        """Remove it, or else mark it as outdated. Says whether a volume stays.

        Only a volume that is provably as mrmend wrote it is ever removed.
        """
        if not self.report:
            return False
        if (remove and self.is_intact()) or not self.path.exists():
            self.path.unlink(missing_ok=True)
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


def _key(job: Job, content: str, corrector: Corrector) -> str:
    settings = (job.scan, corrector.identity["sha256"], corrector.repairs, __version__)
    return digest(content, settings, length=16)


def _read(job: Job, cache: Cache) -> tuple[Volume, Record]:
    """The scan, if it is one to repair, and the fields of its result's sidecar."""
    stated = read_sidecars(job.sidecars)
    scan, earlier = job.read(), stated.pop("mrmend", None)
    described = isinstance(earlier, dict) and earlier.get("output") in (
        None,
        cache.fingerprint(job.files[0].path),
    )
    if scan.description == REPAIRED or described:
        raise NotAScanError("it is an earlier result of mrmend correct")
    fields = scan.acquisition | {k: v for k, v in stated.items() if not k.startswith("mrmend")}
    check_is_mri(scan, fields.get("Modality"))
    return scan, fields | ({"Sources": [f"bids:raw:{job.scan}"]} if job.suffix else {})
