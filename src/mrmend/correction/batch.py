"""`mrmend correct`: from a file, a series, a folder or a BIDS dataset to results and a review."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mrmend import __version__
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_json
from mrmend.core.hashing import digest, shard_of
from mrmend.correction import bids, review, verdict
from mrmend.correction.corrector import Corrector
from mrmend.correction.jobs import Job, find_jobs, is_one_scan, one_job
from mrmend.correction.pictures import draw
from mrmend.scans.formats import stem
from mrmend.scans.io import write_volume
from mrmend.training.hardware import reuse_freed_memory

logger = logging.getLogger(__name__)

_PICTURES = ".review"


def correct(
    source: StrPath,
    output: StrPath,
    model: StrPath | None = None,
    only: Iterable[str] | None = None,
    participants: list[str] | None = None,
    suffixes: list[str] | None = None,
) -> list[Record]:
    """Repair every scan of `source`, and return their reports, worst first.

    One scan that cannot be used raises `MrmendError`. In a batch, its report has the verdict
    `failed` and a `reason`, and the others are done. Finished scans are not done again.
    """
    source, output = Path(source), Path(output)
    if not is_one_scan(source, output):
        return Batch(source, output, Corrector(model, only), suffixes).run(participants)
    if participants or suffixes:
        raise MrmendError("--participant-label and --suffix need a BIDS dataset.")
    job, corrector = one_job(source, output), Corrector(model, only)
    page = output.with_name(f"{stem(output.name)}_review.html")
    if page.exists() and (report := _finished(job, corrector)):
        logger.info("%s is up to date.", output)
        return [report]
    try:
        report, picture = _repair(job, corrector, {})
    except UnusableScanError as error:
        raise UnusableScanError(f"Cannot use '{source}': {error}.") from error
    review.write_page(page, [report], lambda _: picture)
    logger.info("Wrote %s: %s. See %s", output, review.summary(report), page)
    return [report]


class Batch:
    def __init__(
        self,
        source: Path,
        output: Path,
        corrector: Corrector,
        suffixes: list[str] | None = None,
        ignore: Iterable[str] = (),
    ) -> None:
        self.source, self.output, self.corrector = source, output, corrector
        self.jobs, self.is_bids = find_jobs(source, output, suffixes or ["T1w"], map(Path, ignore))
        if self.is_bids:
            bids.describe(source, output)

    def run(self, participants: list[str] | None) -> list[Record]:
        """The review also covers the participants that earlier runs finished."""
        scans = [job.scan for job in self.jobs]
        if participants and not self.is_bids:
            raise MrmendError(f"--participant-label needs BIDS, but '{self.source}' is not.")
        chosen = bids.of_participants(scans, participants) if participants else set(scans)
        reports = self.repair([job for job in self.jobs if job.scan in chosen])
        others = (_finished(job, self.corrector) for job in self.jobs if job.scan not in chosen)
        write_review(self.output, [*reports, *filter(None, others)])
        return verdict.worst_first(reports)

    def repair(self, jobs: list[Job]) -> list[Record]:
        reports = []
        for number, job in enumerate(jobs, start=1):
            report = _finished(job, self.corrector)
            if report and _picture(self.output, report).exists():
                outcome = "already done"
            else:
                report = self._attempt(job)
                outcome = review.summary(report)
            level = logging.ERROR if report["verdict"] == verdict.FAILED else logging.INFO
            logger.log(level, "[%d/%d] %s: %s", number, len(jobs), job.scan, outcome)
            reports.append(report)
        return reports

    def _attempt(self, job: Job) -> Record:
        try:
            if job.output.exists() and _report(job) is None:
                raise UnusableScanError(f"'{job.output}' exists, and mrmend did not write it")
            fields = bids.sidecar_fields(self.source, job.scan) if self.is_bids else {}
            report, picture = _repair(job, self.corrector, fields)
        except MrmendError as error:
            return {"scan": job.scan, "verdict": verdict.FAILED, "reason": str(error)}
        review.save_picture(_picture(self.output, report), picture)
        return report


def write_review(output: Path, reports: list[Record]) -> None:
    page = output / "review.html"
    review.write_table(output / "review.tsv", reports, output)
    review.write_page(page, reports, lambda report: review.load_picture(_picture(output, report)))
    counts = Counter(report["verdict"] for report in verdict.worst_first(reports))
    logger.info("%s. See %s", ", ".join(f"{n} {name}" for name, n in counts.items()), page)


def correct_shard(
    source: str,
    output: str,
    settings: Record,
    ignore: list[str],
    shard: int,
    shards: int,
    manifest: StrPath,
) -> None:
    """The workflow's share of a batch. `settings` is the config's `correct`."""
    corrector = Corrector(settings["model"], settings["only"])
    batch = Batch(Path(source), Path(output), corrector, settings["suffixes"], ignore)
    write_json(manifest, batch.repair([j for j in batch.jobs if shard_of(j.scan, shards) == shard]))


def review_shards(manifests: Iterable[StrPath], output: str) -> None:
    write_review(Path(output), read_manifests(manifests))


def _picture(output: Path, report: Record) -> Path:
    return output / _PICTURES / f"{digest(report['scan'], length=16)}.jpg"


def _key(job: Job, corrector: Corrector) -> str:
    files = [(file.source, file.size, file.stamp) for file in job.files]
    return digest(files, corrector.identity["sha256"], corrector.repairs, __version__, length=16)


def _report(job: Job) -> Record | None:
    """The report in the job's sidecar, if mrmend wrote that."""
    try:
        return dict(read_json(job.sidecar)["mrmend"]) | {"path": str(job.output)}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _finished(job: Job, corrector: Corrector) -> Record | None:
    report = _report(job)
    done = report and report.get("key") == _key(job, corrector) and job.output.exists()
    return report if done else None


def _repair(job: Job, corrector: Corrector, fields: Record) -> tuple[Record, bytes]:
    """The volume is written last, so one that has a sidecar of the right key is finished."""
    if job.sidecar.exists() and _report(job) is None:
        raise MrmendError(f"'{job.sidecar}' is not mrmend's, and would be lost. Rename the output.")
    if job.output.exists() and any(job.output.samefile(f.path) for f in job.files if not f.problem):
        raise MrmendError(f"The output '{job.output}' is the input, which is never overwritten.")
    reuse_freed_memory()
    scan = job.read()
    repaired, found = corrector(scan)
    report = {"scan": job.scan, **found, "repairs_allowed": list(corrector.repairs)}
    report |= {"weights": corrector.identity, "version": __version__, "key": _key(job, corrector)}
    job.output.unlink(missing_ok=True)
    write_json(job.sidecar, {**fields, "Description": review.summary(report), "mrmend": report})
    write_volume(job.output, repaired)
    return report | {"path": str(job.output)}, draw(scan, repaired, report["intensity_scale"])
