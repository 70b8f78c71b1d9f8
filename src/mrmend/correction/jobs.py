"""Which inputs a file or folder holds, and where each one's result goes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mrmend.cohorts.inventory import Image, take_inventory
from mrmend.core.errors import MrmendError, NotAScanError, UnusableScanError, one_scan
from mrmend.core.inputs import File
from mrmend.correction import bids
from mrmend.scans import formats
from mrmend.scans.formats import VOLUME_SUFFIX, stem
from mrmend.scans.io import NIFTI_SUFFIX, check_output
from mrmend.scans.listing import list_files
from mrmend.scans.reader import files_of, is_slice, read_files
from mrmend.scans.sidecars import Sidecars
from mrmend.scans.volume import Volume


@dataclass(frozen=True)
class Job:
    """`scan` is its path within the input, and never a DICOM file's name.

    With a `problem` it fails unread; with a reason to `skip` it, it is named and left. `suffix` is
    that of a BIDS image. `other_series` says why a DICOM series is not a T1.
    """

    scan: str
    files: list[File]
    output: Path
    sidecars: list[File] = field(default_factory=list)
    problem: str = ""
    skip: str = ""
    suffix: str = ""
    other_series: str | None = None
    series_reader: Callable[[], Volume] | None = None
    mask: list[File] = field(default_factory=list)

    @property
    def inputs(self) -> list[File]:
        """All that is read for it."""
        return [*self.files, *self.sidecars, *self.mask]

    def check_is_usable(self) -> None:
        """Raise what is known against it before it is read."""
        if self.skip:
            raise NotAScanError(self.skip)
        if self.problem:
            raise UnusableScanError(self.problem)

    def read_mask(self) -> Volume | None:
        try:
            return read_files(self.mask, "mask") if self.mask else None
        except UnusableScanError as error:
            raise UnusableScanError(f"its mask cannot be used: {error}") from error

    def read(self) -> Volume:
        """A DICOM series whose headers were read in order to find it is not sorted again."""
        return self.series_reader() if self.series_reader else read_files(self.files, self.scan)


def sidecar_of(output: Path) -> Path:
    return output.with_name(f"{stem(output.name)}.json")


def is_one_scan(source: Path, output: Path) -> bool:
    """Whether the input is a file, or a series that is to become one."""
    holder = source.is_dir() or source.suffix.lower() == ".zip"
    return not holder or bool(VOLUME_SUFFIX.search(output.name))


def one_job(source: Path, output: Path) -> Job:
    """The job for a single volume, or for a folder or zip of one DICOM series."""
    check_output(output, source)
    files, name = files_of(source), source.absolute().name
    if not files and any(VOLUME_SUFFIX.search(file.name) for file in list_files(source)):
        raise MrmendError(f"'{source}' is a folder of scans, so the output must be a folder.")
    if not VOLUME_SUFFIX.search(name):
        return Job("DICOM series", files, output)
    beside = sidecar_of(source)
    there = beside.exists() or beside.is_symlink()
    is_the_results = beside.resolve() == sidecar_of(output).resolve()
    return Job(name, files, output, list_files(beside) if there and not is_the_results else [])


def find_jobs(source: Path, output: Path, ignore: Iterable[Path] = ()) -> tuple[list[Job], bool]:
    """The jobs, and whether they are of a BIDS dataset. A plain folder keeps its relative names."""
    files = list_files(source, [output, *ignore])
    if is_bids := bids.is_dataset(files):
        raw = [file for file in files if file.source.startswith("sub-")]
        jobs = [job for image in take_inventory(raw, source) for job in _bids_jobs(image, output)]
    else:
        images = take_inventory(files, source, is_slice)
        jobs = [job for image in images for job in _plain_jobs(image, source, output)]
    sidecars, has_t1 = Sidecars(files), any(job.other_series == "" for job in jobs)
    for index, job in enumerate(jobs):
        if job.other_series and has_t1:
            jobs[index] = replace(job, skip=job.skip or job.other_series)
        elif VOLUME_SUFFIX.search(job.scan):
            jobs[index] = replace(job, sidecars=sidecars.of(job.files[0]))
    return _apart(jobs), is_bids


def choose(
    jobs: list[Job],
    source: Path,
    is_bids: bool,
    suffixes: list[str],
    participants: list[str] | None,
) -> list[Job]:
    """The jobs for these BIDS suffixes and participants; all jobs of a plain folder."""
    jobs = [job for job in jobs if job.suffix in ("", *suffixes)]
    if not jobs:
        images = f"anat/*_{{{','.join(suffixes)}}} images"
        raise MrmendError(
            f"'{source}' holds no {images if is_bids else 'NIfTI, MGH or DICOM scans'}."
        )
    if not participants:
        return jobs
    if not is_bids:
        raise MrmendError(f"--participant-label needs BIDS, but '{source}' is not.")
    chosen = bids.of_participants([job.scan for job in jobs], participants)
    return [job for job in jobs if job.scan in chosen]


def _bids_jobs(image: Image, output: Path) -> Iterator[Job]:
    first = image.files[0]
    job = Job(image.source, image.files, output / f"{image.source}.nii.gz", problem=_problem(image))
    if suffix := bids.suffix_of(first.source):
        if VOLUME_SUFFIX.search(first.name):
            job = replace(job, output=output / bids.derived_name(first))
        problem = job.problem or formats.unreadable_format(first.name)
        yield replace(job, suffix=suffix, problem=problem, skip=bids.why_left(first))
    elif first.problem and bids.may_hold_anatomy(first.source):
        yield replace(job, scan=first.source, output=output / f"{first.source}.nii.gz")


def _plain_jobs(image: Image, source: Path, output: Path) -> Iterator[Job]:
    name = source.resolve().name if image.source == "." else image.source
    name = re.sub(r"\.zip(?=/|$)", "", name, flags=re.IGNORECASE)
    target = output / (name if NIFTI_SUFFIX.search(name) else f"{stem(name)}.nii.gz")
    job = Job(image.source, image.files, target, problem=_problem(image))
    if job.problem or VOLUME_SUFFIX.search(image.files[0].name):
        yield job
    elif image.dicom:
        yield from _series_jobs(job)
    elif name.lower().endswith(".dcm.gz"):
        yield replace(job, scan=image.files[0].folder or ".", problem=image.reason)
    elif problem := formats.unreadable_format(name):
        yield replace(job, problem=problem)
    else:
        yield replace(job, skip=image.reason)


def _problem(image: Image) -> str:
    return next((file.problem for file in image.files if file.problem), "")


def _series_jobs(folder: Job) -> Iterator[Job]:
    from mrmend.correction import series  # pydicom is slow to import, and most inputs are NIfTI.
    from mrmend.scans.dicom import read_series, sort_series

    def part(label: str, ending: object) -> Job:
        output = folder.output.with_name(f"{stem(folder.output.name)}_{ending}.nii.gz")
        return replace(folder, scan=f"{folder.scan} ({label})", output=output)

    try:
        with one_scan():
            all_series, others = sort_series(folder.files)
    except UnusableScanError as error:
        yield replace(folder, problem=str(error))
        return
    if not all_series and any(formats.SURELY_DICOM.search(file.name) for file in others):
        yield replace(folder, problem="its DICOM files are damaged, or hold no image")
    elif others:
        reason = f"{len(others)} of its files are not DICOM images, nor of another known format"
        yield replace(part("other files", "other"), files=others, skip=reason)
    for slices in all_series:
        number = slices[0].series_number
        yield replace(
            part(f"series {number}", number) if len(all_series) > 1 else folder,
            files=[each.file for each in slices],
            series_reader=partial(read_series, slices, folder.scan),
            skip=series.why_not_head_mri(slices),
            other_series=series.why_not_t1(slices[0]),
        )


def _apart(jobs: list[Job]) -> list[Job]:
    """`a.nii`, `a.nii.gz` and `a.mgz` would share a sidecar, so all but the first are numbered."""

    def place(job: Job) -> str:
        return str(sidecar_of(job.output)).lower()

    uses: Counter[str] = Counter()
    taken, result = set(map(place, jobs)), []
    for job in jobs:
        key, base = place(job), stem(job.output.name)
        uses[key] += 1
        number = uses[key]
        while number > 1 and (number == uses[key] or place(job) in taken):
            job = replace(job, output=job.output.with_name(f"{base}_{number}.nii.gz"))
            number += 1
        taken.add(place(job))
        result.append(job)
    return result
