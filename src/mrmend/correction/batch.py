"""`mrmend correct`: from a file, a series, a folder or a BIDS dataset to results and a review."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from mrmend.core.cache import Cache
from mrmend.core.errors import MrmendError, NotAScanError, PassingError, UnusableScanError, one_scan
from mrmend.core.files import Record, StrPath, write_json, write_text
from mrmend.core.hashing import shard_of
from mrmend.correction import bids, methods, review, verdict
from mrmend.correction.corrector import Corrector
from mrmend.correction.jobs import Job, choose, find_jobs, is_one_scan, one_job
from mrmend.correction.ledger import Ledger
from mrmend.correction.masks import with_masks
from mrmend.correction.presentation import RATINGS, free_page, free_text
from mrmend.correction.result import Result, Storage, check_name, input_key
from mrmend.correction.sharing import each_job
from mrmend.page.ratings import read_ratings
from mrmend.runtime.locks import open_lock, take
from mrmend.scans.formats import stem

logger = logging.getLogger(__name__)


def correct(
    source: StrPath,
    output: StrPath,
    model: StrPath | None = None,
    only: Iterable[str] | None = None,
    participants: list[str] | None = None,
    suffixes: list[str] | None = None,
    *,
    force: Iterable[str] | None = None,
    mask: StrPath | None = None,
    int16: bool = False,
    save_field: bool = False,
    device: str | None = None,
) -> list[Record]:
    """Repair every scan of `source`, and return their reports, worst first.

    One scan that cannot be used raises `MrmendError`. In a batch, its report has the verdict
    `failed` and a `reason`, and the others are done. Finished scans are not done again. Inputs
    that are not head MRI have no report, and are named in the review. The arguments are the
    command's options.
    """
    source, output, masks = Path(source), Path(output), Path(mask) if mask else None
    corrector, storage = Corrector(model, only, force, device), Storage(int16, save_field)
    if is_one_scan(source, output):
        if participants or suffixes:
            raise MrmendError("--participant-label and --suffix need a BIDS dataset.")
        try:
            with one_scan():
                (job,) = with_masks([one_job(source, output)], masks)
                return [_correct_one(job, corrector, storage)]
        except UnusableScanError as error:
            raise UnusableScanError(f"Cannot use '{source}': {error}.") from error
    batch = Batch(source, output, [masks] if masks and masks.resolve() != source.resolve() else [])
    jobs = with_masks(batch.choose(suffixes or ["T1w"], participants), masks)
    reports = batch.repair(jobs, corrector, storage)
    batch.review()
    scans = [report for report in reports if report["verdict"] != verdict.SKIPPED]
    if not scans:
        raise MrmendError(f"'{source}' holds no head MRI to repair.")
    return verdict.worst_first(scans)


def _correct_one(job: Job, corrector: Corrector, storage: Storage) -> Record:
    result, name = Result(job.output, Cache()), stem(job.output.name)
    page, text = (job.output.with_name(name + end) for end in ("_review.html", "_methods.txt"))
    check_name(page)
    job.check_is_usable()
    page = free_page(page)
    result.check_is_free(storage, replace_any_volume=True)
    if page.exists() and result.report and result.is_current(job, corrector, storage):
        logger.info("%s is up to date.", job.output)
        return result.report
    ratings = read_ratings(page.with_name(RATINGS))
    earlier = methods.paragraph([result.report] if result.report else [])

    def keep(report: Record, pictures: dict[str, bytes]) -> None:
        review.write_page(page, [report], lambda _: pictures, ratings)
        paragraph = methods.paragraph([report])
        write_text(free_text(text, [earlier, paragraph]), paragraph)

    try:
        with one_scan():
            report = result.make(job, corrector, storage, keep)
    except UnusableScanError as error:
        if result.report and result.report.get("input") != (now := _content(job, result.cache)):
            why = f"the scan that was given for it later failed: {error}"
            fate = "is outdated" if result.withdraw(why, remove=bool(now)) else "was removed"
            logger.warning("%s, which is of another scan, %s.", job.output, fate)
            review.write_page(page, [_row(job.scan, verdict.FAILED, str(error))], lambda _: {})
        raise
    logger.info("Wrote %s: %s. See %s", job.output, review.summary(report), page)
    return report


class Batch:
    """The inputs of one folder, and the folder of their results."""

    def __init__(self, source: Path, output: Path, ignore: Iterable[StrPath] = ()) -> None:
        if output.exists() and (not output.is_dir() or output.samefile(source)):
            raise MrmendError(f"The output '{output}' must be a folder, and not the input itself.")
        self.source, self.output, self.ledger = source, output, Ledger(output)
        self.jobs, self.is_bids = find_jobs(source, output, map(Path, ignore))
        read_ratings(output / RATINGS)  # A bad table is refused before the work.
        self.source_name = self.ledger.source_name(source)

    def choose(self, suffixes: list[str], participants: list[str] | None = None) -> list[Job]:
        """The jobs for these BIDS suffixes and participants; all jobs of a plain folder."""
        return choose(self.jobs, self.source, self.is_bids, suffixes, participants)

    def repair(self, jobs: list[Job], corrector: Corrector, storage: Storage) -> list[Record]:
        """Do each job that is not done, and give every job's report."""
        if self.is_bids:
            bids.describe(self.source, self.output)
        self.ledger.adopt_results(self.source_name)

        def repair_one(job: Job, name: str) -> Record:
            report, fresh = self._attempt(job, corrector, storage)
            self.ledger.put(job.output, self.source_name, report)
            level = logging.ERROR if report["verdict"] == verdict.FAILED else logging.INFO
            logger.log(level, "%s: %s", name, review.summary(report) if fresh else "already done")
            return report

        return each_job(repair_one, jobs, corrector.device)

    def review(self) -> None:
        """Review what all runs have put into the folder, and withdraw what is no longer current."""

        @cache
        def jobs_in(name: str) -> dict[Path, Job]:
            source = (self.output.resolve() / name).resolve()
            if name != self.source_name and not source.exists():
                return {}
            jobs = self.jobs if name == self.source_name else find_jobs(source, self.output)[0]
            return {job.output: job for job in jobs}

        with open_lock(self.ledger.folder / "lock") as lock:
            take(lock, wait=True)
            checked = (
                self._checked(path, source, report, jobs_in(source).get(path))
                for path, source, report in self.ledger.entries()
            )
            reports = verdict.worst_first([report for report in checked if report])
            page = review.write_review(
                self.output, reports, self.ledger.pictures, self.ledger.cache
            )
        counts = Counter(report["verdict"] for report in reports)
        logger.info("%s. See %s", ", ".join(f"{n} {name}" for name, n in counts.items()), page)

    def _attempt(self, job: Job, corrector: Corrector, storage: Storage) -> tuple[Record, bool]:
        """The job's report, and whether that is new."""
        result = Result(job.output, self.ledger.cache)
        try:
            with one_scan():
                job.check_is_usable()
                result.check_is_free(storage, replace_any_volume=False)
                drawn = self.ledger.pictures(job.output)
                if drawn and result.report and result.is_current(job, corrector, storage):
                    return result.report, False
                keep = partial(self.ledger.put_pictures, job.output)
                return result.make(job, corrector, storage, lambda _, jpegs: keep(jpegs)), True
        except MrmendError as error:
            kind = verdict.SKIPPED if isinstance(error, NotAScanError) else verdict.FAILED
            row: Record = _row(job.scan, kind, str(error)) | {
                "passing": isinstance(error, PassingError)
            }
        if result.report:
            content, earlier = _content(job, result.cache), result.report.get("input")
            if (content and content == earlier) or result.withdraw(
                f"its scan is now {kind}: {row['reason']}", remove=bool(content)
            ):
                row["reason"] += "; an earlier result is still in the output"
        return row, True

    def _checked(self, path: Path, source: str, report: Record, job: Job | None) -> Record | None:
        """An entry of the ledger, as it holds today. None if nothing is left of it."""
        result = Result(path, self.ledger.cache)
        if job and report["verdict"] in (verdict.FAILED, verdict.SKIPPED):
            return report
        content = job and _content(job, result.cache)
        if result.report and content and result.report.get("input", content) == content:
            if not path.exists():
                return _row(report["scan"], verdict.OUTDATED, "its result was deleted")
            if "input" in result.report and "outdated" not in result.report:
                return result.report
            why = "it must be repaired again to be sure that it is of today's scan"
        else:
            why = f"its scan {'has changed' if content else 'cannot be read' if job else 'is gone'}"
        changed = bool(content and result.report and result.report.get("input", content) != content)
        if result.withdraw(why, remove=changed) or (job and (changed or path.exists())):
            logger.warning("%s: the result is outdated, since %s.", report["scan"], why)
            self.ledger.put(path, source, row := _row(report["scan"], verdict.OUTDATED, why))
            return row
        self.ledger.drop(path)
        return None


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
    batch = Batch(Path(source), Path(output), ignore)
    jobs = [j for j in batch.choose(settings["suffixes"]) if shard_of(j.scan, shards) == shard]
    corrector = Corrector(settings["model"], settings["only"], settings["force"])
    storage = Storage(settings["int16"], settings["save_field"])
    write_json(manifest, batch.repair(jobs, corrector, storage))


def _row(scan: str, kind: str, reason: str) -> Record:
    return {"scan": scan, "verdict": kind, "reason": reason}


def _content(job: Job, cache: Cache) -> str | None:
    """The job's `input_key`; None if its files cannot be read."""
    try:
        return input_key(job, cache)
    except UnusableScanError, OSError:
        return None
