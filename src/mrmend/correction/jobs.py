"""Which scans an input holds, and where each one's result goes."""

import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.correction import bids
from mrmend.scans.formats import DICOM_NAME, VOLUME_SUFFIX, stem
from mrmend.scans.inventory import Image, take_inventory
from mrmend.scans.io import NIFTI_SUFFIX, check_output, read_scan
from mrmend.scans.listing import File, copy_out, list_files
from mrmend.scans.single import is_series, read_series
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

_SURELY_DICOM = re.compile(r"\.(dcm|dicom|ima)$", re.IGNORECASE)


@dataclass(frozen=True)
class Job:
    """`scan` is its path within the input. With a `problem`, it is reported and not read."""

    scan: str
    files: list[File]
    output: Path
    dicom: bool = False
    problem: str = ""

    @property
    def sidecar(self) -> Path:
        return self.output.with_name(f"{stem(self.output.name)}.json")

    def read(self) -> Volume:
        if self.problem:
            raise UnusableScanError(self.problem)
        if self.dicom:
            return read_series(self.files, self.scan)
        if not self.files[0].member:
            return read_scan(self.files[0].path, self.scan)
        with tempfile.TemporaryDirectory() as scratch:
            for file in self.files:
                copy_out(file, Path(scratch, file.name))
            return read_scan(Path(scratch, self.files[0].name), self.scan)


def is_one_scan(source: Path, output: Path) -> bool:
    holder = source.is_dir() or source.suffix.lower() == ".zip"
    return not holder or bool(VOLUME_SUFFIX.search(output.name))


def one_job(source: Path, output: Path) -> Job:
    check_output(output, source)
    if source.is_symlink() and not source.exists():
        return Job(str(source), [File(source.name, str(source))], output)
    files = list_files(source)
    if not is_series(source):
        return Job(str(source), files, output)
    slices = [file for file in files if file.problem or DICOM_NAME.search(file.name)]
    if not slices and any(VOLUME_SUFFIX.search(file.name) for file in files):
        raise MrmendError(f"'{source}' is a folder of scans, so the output must be a folder.")
    return Job(str(source), slices, output, dicom=True)


def find_jobs(
    source: Path, output: Path, suffixes: list[str], ignore: Iterable[Path]
) -> tuple[list[Job], bool]:
    """The jobs, and whether they are of a BIDS dataset. A plain folder keeps its relative names."""
    if output.exists() and (not output.is_dir() or output.samefile(source)):
        raise MrmendError(f"The output '{output}' must be a folder, and not the input itself.")
    files = list_files(source, [output, *ignore])
    if is_bids := bids.is_dataset(files):
        chosen = bids.anatomical(files, suffixes)
        jobs = [
            Job(f.source, [f], output / bids.derived_name(f), problem=f.problem) for f in chosen
        ]
        what = f"anat/*_{{{','.join(suffixes)}}} images"
    else:
        jobs = [
            job for image in take_inventory(files, source) for job in _jobs(image, source, output)
        ]
        what = "NIfTI, MGH or DICOM scans"
    if not jobs:
        raise MrmendError(f"'{source}' holds no {what}.")
    return _apart(jobs), is_bids


def _jobs(image: Image, source: Path, output: Path) -> Iterator[Job]:
    first = image.files[0]
    name = source.resolve().name if image.source == "." else image.source
    name = re.sub(r"\.zip(?=/|$)", "", name, flags=re.IGNORECASE)
    target = output / (name if NIFTI_SUFFIX.search(name) else f"{stem(name)}.nii.gz")
    problem = next((file.problem for file in image.files if file.problem), "")
    if problem:
        yield Job(image.source, image.files, output / f"{first.name}.nii.gz", problem=problem)
    elif VOLUME_SUFFIX.search(first.name):
        yield Job(image.source, image.files, target)
    elif image.dicom:
        yield from _series_jobs(image, target)
    else:
        logger.info("Ignoring %s: %s.", image.source, image.reason)


def _series_jobs(image: Image, target: Path) -> Iterator[Job]:
    from mrmend.scans.dicom import sort_series

    try:
        series, others = sort_series(image.files)
    except (UnusableScanError, OSError) as error:
        yield Job(image.source, image.files, target, problem=str(error))
        return
    if not series and any(_SURELY_DICOM.search(file.name) for file in others):
        yield Job(image.source, others, target, problem="its DICOM files are damaged")
    for slices in series:
        job = Job(image.source, [each.file for each in slices], target, dicom=True)
        if len(series) > 1:
            number = slices[0].series_number
            output = target.with_name(f"{stem(target.name)}_{number}.nii.gz")
            job = replace(job, scan=f"{image.source} (series {number})", output=output)
        yield job


def _apart(jobs: list[Job]) -> list[Job]:
    """`a.nii`, `a.nii.gz` and `a.mgz` would share a sidecar, so all but the first are numbered."""
    uses: Counter[str] = Counter()
    taken, result = {str(job.sidecar).lower() for job in jobs}, []
    for job in jobs:
        key, base = str(job.sidecar).lower(), stem(job.output.name)
        uses[key] += 1
        number = uses[key]
        while number > 1 and (number == uses[key] or str(job.sidecar).lower() in taken):
            job = replace(job, output=job.output.with_name(f"{base}_{number}.nii.gz"))
            number += 1
        taken.add(str(job.sidecar).lower())
        result.append(job)
    return result
