"""Read a job's scan, with what its sidecars and its header say of it."""

from typing import NamedTuple

from mrmend.core.cache import Cache
from mrmend.core.files import Record
from mrmend.correction.jobs import Job
from mrmend.scans.contents import check_is_mri
from mrmend.scans.io import REPAIRED
from mrmend.scans.sidecars import read_sidecars
from mrmend.scans.volume import Volume


class Read(NamedTuple):
    """`fields` describe the acquisition. If the scan is a result of `mrmend correct`,
    `earlier_motion` is the motion that was flagged before its repair, or 0. Otherwise it is None.
    """

    scan: Volume
    fields: Record
    earlier_motion: float | None


def read_job(job: Job, cache: Cache) -> Read:
    """Raises `NotAScanError` unless it is an MRI."""
    stated = read_sidecars(job.sidecars)
    scan, report, motion = job.read(), stated.pop("mrmend", None), None
    if mark := REPAIRED.fullmatch(scan.description):
        motion = float(mark["motion"] or 0)
    if isinstance(report, dict) and report.get("output") in (
        None,
        cache.fingerprint(job.files[0].path),
    ):
        motion = motion or float(report.get("artifacts", {}).get("motion", {}).get("before") or 0)
    fields = scan.acquisition | {k: v for k, v in stated.items() if not k.startswith("mrmend")}
    check_is_mri(scan, fields.get("Modality"))
    return Read(scan, fields, motion)
