"""Read a job's scan, with what its sidecars and its header say of it."""

from dataclasses import replace

from mrmend.core.cache import Cache
from mrmend.core.files import Record
from mrmend.correction.jobs import Job
from mrmend.scans.contents import check_is_mri
from mrmend.scans.mark import Mark
from mrmend.scans.sidecars import read_sidecars
from mrmend.scans.volume import Volume


def read_job(job: Job, cache: Cache) -> tuple[Volume, Record]:
    """The scan, and the fields that describe its acquisition. `NotAScanError` unless it is an MRI.

    A result of `mrmend correct` has its `Mark`, even if only its sidecar still tells of it.
    """
    stated = read_sidecars(job.sidecars)
    scan, report = job.read(), stated.pop("mrmend", None)
    if (
        isinstance(report, dict)
        and not Mark.read(scan.description)
        and report.get("output") in (None, cache.fingerprint(job.files[0].path))
    ):
        motion, noise = (report.get("artifacts", {}).get(name, {}) for name in ("motion", "noise"))
        removed = noise.get("repaired") and noise.get("before")
        mark = Mark(*(float(x or 0) for x in (motion.get("before"), motion.get("left"), removed)))
        scan = replace(scan, description=str(mark))
    fields = scan.acquisition | {k: v for k, v in stated.items() if not k.startswith("mrmend")}
    check_is_mri(scan, fields.get("Modality"))
    return scan, fields
