"""Read the one scan that a command was given: a volume, or a DICOM series."""

import tempfile
from pathlib import Path

from mrmend.core.errors import UnusableScanError
from mrmend.scans.formats import DICOM_NAME
from mrmend.scans.io import read_scan
from mrmend.scans.listing import File, list_files
from mrmend.scans.volume import Volume


def read_input(path: Path) -> Volume:
    try:
        return read_series(list_files(path), str(path)) if is_series(path) else read_scan(path)
    except UnusableScanError as error:
        raise UnusableScanError(f"Cannot use '{path}': {error}.") from error


def is_series(path: Path) -> bool:
    return bool(path.is_dir() or DICOM_NAME.search(path.name) or path.suffix.lower() == ".zip")


def read_series(files: list[File], name: str) -> Volume:
    from mrmend.scans import dicom  # pydicom is slow to import, and most inputs are NIfTI.

    if problem := next((file.problem for file in files if file.problem), ""):
        raise UnusableScanError(problem)
    series, _ = dicom.sort_series([file for file in files if DICOM_NAME.search(file.name)])
    if len(series) != 1:
        raise UnusableScanError(
            f"it holds {len(series)} DICOM series, not one (see `mrmend convert`)"
        )
    with tempfile.TemporaryDirectory() as scratch:
        return read_scan(dicom.to_nifti(dicom.whole_volume(series[0]), Path(scratch)), name)
