"""`mrmend check`: measure every scan of a study, and change none."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from mrmend import __version__
from mrmend.core.cache import Cache, sha256
from mrmend.core.errors import MrmendError, NotAScanError, PassingError, one_scan
from mrmend.core.files import Record, StrPath, write_bytes, write_json
from mrmend.core.hashing import digest, shard_of
from mrmend.correction import quality_files, study
from mrmend.correction.images import as_volume, mask_for
from mrmend.correction.jobs import Job, choose, find_jobs, one_job
from mrmend.correction.masks import with_masks
from mrmend.correction.presentation import RATINGS, views_of
from mrmend.correction.reading import read_job
from mrmend.correction.sharing import each_job
from mrmend.correction.verdict import FAILED, SKIPPED
from mrmend.page.ratings import read_ratings
from mrmend.quality import iqms, reasons
from mrmend.quality.exam import Exam
from mrmend.runtime.devices import choose_device
from mrmend.runtime.locks import open_lock, take
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.training.weights import shipped_file

logger = logging.getLogger(__name__)

FOLDER = ".quality"
_VIEWS = ("mosaic", "background")


def check(
    source: StrPath,
    output: StrPath,
    participants: list[str] | None = None,
    suffixes: list[str] | None = None,
    *,
    mask: StrPath | None = None,
    ratings: StrPath | None = None,
    faces: bool = False,
    device: str | None = None,
) -> list[Record]:
    """Check every scan of `source`, and return the rows of `quality.tsv`, worst first.

    What cannot be measured is None, and `reasons` is a list. A scan that cannot be used has the
    verdict `failed`, and the cause in `problem`. Finished scans are not done again. The arguments
    are the command's options.
    """
    if ratings and not Path(ratings).is_file():
        raise MrmendError(f"There is no table of ratings '{ratings}'.")
    table = Path(ratings or Path(output, RATINGS))
    read_ratings(table)  # A bad table is refused before the work.
    survey = Survey(Path(source), Path(output), suffixes, Path(mask) if mask else None, faces)
    jobs = survey.choose(participants)
    survey.measure(jobs, choose_device(device))
    chosen = {job.scan for job in jobs}
    rows = [row for row in survey.report(table) if row["scan"] in chosen]
    if not rows:
        raise MrmendError(f"'{source}' holds no head MRI to check.")
    return rows


def check_scan(
    scan: Any, spacing: Sequence[float] | None = None, mask: Any = None, device: str | None = None
) -> Record:
    """Check one scan in memory. Gives its `verdict`, `reasons`, numbers and their `details`.

    `scan`, `spacing` and `mask` are as for `Corrector`.

    >>> check_scan(nibabel.load("scan.nii.gz"))["reasons"]
    ['motion']
    """
    volume, _ = as_volume(scan, spacing)
    return _findings(Exam.of(volume, mask_for(volume, mask), choose_device(device)))


def _findings(exam: Exam) -> Record:
    """A repaired scan is judged by the motion that it had, which the repair may only hide."""
    values = reasons.measure_all(exam)
    earlier_motion = exam.mark.motion if exam.mark else 0
    judged = values | {"motion": max(values["motion"] or 0, earlier_motion)}
    return {
        "verdict": reasons.verdict(judged),
        "reasons": reasons.flagged(judged),
        "badness": round(reasons.badness(judged), 3),
        **values,
        **iqms.measure(exam.volume, exam.spacing, exam.brain, exam.tissues),
        "repaired": exam.mark is not None,
        "motion_before_repair": earlier_motion or None,
        "details": {name: reasons.details_of(exam, name) for name in reasons.flagged(values)},
    }


class Survey:
    """The scans of one input, and the folder that keeps what was found in each."""

    def __init__(
        self,
        source: Path,
        output: Path,
        suffixes: list[str] | None = None,
        mask: Path | None = None,
        faces: bool = False,
        ignore: Iterable[str] = (),
    ) -> None:
        if output.exists() and not output.is_dir():
            raise MrmendError(f"The output '{output}' must be a folder.")
        self.source, self.output, self.faces, self.suffixes = source, output, faces, suffixes
        self.cache = Cache(output / FOLDER / "cache")
        self.weights = [sha256(shipped_file(name)) for name in ("outliner", "inspector")]
        if source.is_dir() or source.suffix.lower() == ".zip":
            others = [
                *map(Path, ignore),
                *[mask] * bool(mask and mask.resolve() != source.resolve()),
            ]
            jobs, self.is_bids = find_jobs(source, output, filter(None, others))
        else:
            try:
                jobs, self.is_bids = [one_job(source, output / FOLDER / "unused.nii")], False
            except MrmendError as error:
                raise MrmendError(f"Cannot use '{source}': {error}.") from error
        named = [replace(job, scan="DICOM series") if job.scan == "." else job for job in jobs]
        self.jobs = with_masks(named, mask)

    def choose(self, participants: list[str] | None = None) -> list[Job]:
        return choose(self.jobs, self.source, self.is_bids, self.suffixes or ["T1w"], participants)

    def measure(self, jobs: list[Job], device: torch.device) -> list[Record]:
        """Do each job that is not done, and give every job's record."""
        reuse_freed_memory()

        @torch.no_grad()
        def measure_one(job: Job, name: str) -> Record:
            key = self._key(job)
            record = self.cache.get(job.scan, key)
            drawn = record and ("problem" in record or len(self._pictures(job)) == len(_VIEWS))
            if fresh := not drawn or record.get("passing"):
                self.cache.put(job.scan, key, record := self._attempt(job, device))
            level = logging.ERROR if record["verdict"] == FAILED else logging.INFO
            outcome = quality_files.summary(record) + ("" if fresh else " (already done)")
            logger.log(level, "%s: %s", name, outcome)
            return dict(record)

        return each_job(measure_one, jobs, device)

    def report(self, ratings: Path | None = None) -> list[Record]:
        """Write the files for every scan that was checked as it is today. Gives the rows."""
        with open_lock(self.output / FOLDER / "lock") as lock:
            take(lock, wait=True)
            done = [(job, self.cache.get(job.scan, self._key(job))) for job in self.jobs]
            records = [record for _, record in done if record]
            pictures = {job.scan: self._pictures(job) for job, record in done if record}
            kept = {self._picture(job, view) for job in self.jobs for view in _VIEWS}
            for file in (self.output / FOLDER).glob("pictures/[!.]*.jpg"):
                if file not in kept:
                    file.unlink(missing_ok=True)
            rated = read_ratings(ratings or self.output / RATINGS)
            rows = study.compared(records, rated)
            page = quality_files.write(self.output, rows, pictures, rated, self.cache)
        counts = Counter(row["verdict"] for row in rows)
        logger.info("%s. See %s", ", ".join(f"{n} {name}" for name, n in counts.items()), page)
        return [row for row in rows if row["verdict"] != SKIPPED]

    def _attempt(self, job: Job, device: torch.device) -> Record:
        record = {"scan": job.scan, "suffix": job.suffix, **study.whose(job.scan)}
        try:
            with one_scan():
                job.check_is_usable()
                key, content = self.cache.key(job.inputs), self.cache.key(job.files)[:16]
                scan, fields = read_job(job, self.cache)
                exam = Exam.of(scan, job.read_mask(), device)
                self.cache.confirm(key, job.inputs)
                known = {"content": content, "scanner": study.scanner_of(fields)}
                known |= _findings(exam)
                views = views_of(exam, self.faces)
                for view in _VIEWS:
                    write_bytes(self._picture(job, view), getattr(views, view)(exam.volume.numpy()))
                return record | known
        except MrmendError as error:
            kind = SKIPPED if isinstance(error, NotAScanError) else FAILED
            passing = isinstance(error, PassingError)
            return record | {"verdict": kind, "problem": str(error), "passing": passing}

    def _key(self, job: Job) -> str:
        settings = (job.skip, job.problem, self.faces, self.weights, __version__)
        try:
            return self.cache.key([] if job.skip or job.problem else job.inputs, settings)
        except MrmendError, OSError:
            return digest("unreadable", settings)

    def _picture(self, job: Job, view: str) -> Path:
        name = f"{digest(job.scan, self.faces, length=16)}-{view}.jpg"
        return self.output / FOLDER / "pictures" / name

    def _pictures(self, job: Job) -> dict[str, Path]:
        return {view: file for view in _VIEWS if (file := self._picture(job, view)).exists()}


def check_shard(
    source: str,
    output: str,
    settings: Record,
    ignore: list[str],
    shard: int,
    shards: int,
    manifest: StrPath,
) -> None:
    """The workflow's share of a study. `settings` is the config's `check`."""
    survey = Survey(Path(source), Path(output), **settings, ignore=ignore)
    jobs = [job for job in survey.choose() if shard_of(job.scan, shards) == shard]
    write_json(manifest, survey.measure(jobs, choose_device(None)))
