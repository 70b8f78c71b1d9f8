"""Read one scan from its files: a volume, which may lie in a zip, or a DICOM series."""

from pathlib import Path

from mrmend.core.errors import UnusableScanError, one_scan
from mrmend.core.files import scratch_folder
from mrmend.core.inputs import File, copy_out, opened
from mrmend.scans import formats
from mrmend.scans.io import pair_of, read_scan
from mrmend.scans.listing import list_files
from mrmend.scans.volume import Volume


def read_input(path: Path) -> Volume:
    """The scan that a command was given."""
    try:
        with one_scan():
            return read_files(files_of(path), str(path))
    except UnusableScanError as error:
        raise UnusableScanError(f"Cannot use '{path}': {error}.") from error


def files_of(path: Path) -> list[File]:
    """All that is read for a path: a volume, both halves of a pair, or the slices in it."""
    if not (path.exists() or path.is_symlink()):
        raise UnusableScanError("there is no such file")
    if path.is_dir() or path.suffix.lower() == ".zip":
        listed = list_files(path)
        return [f for f in listed if is_slice(f) or (f.problem and f.path == str(path))]
    halves = pair_of(path).values() if formats.PAIR_SUFFIX.search(path.name) else [path]
    return [file for half in halves for file in list_files(half)]


def is_slice(file: File) -> bool:
    """Whether it may be part of a DICOM series. Only a file with an unknown extension is opened."""
    if kind := formats.kind_of(file.name):
        return kind == "dicom"
    try:
        with opened(file) as stream:
            return stream.read(132)[128:] == b"DICM"
    except UnusableScanError, OSError:
        return False


def read_files(files: list[File], name: str, scratch: Path | None = None) -> Volume:
    """`name` is for messages. Copies go into a folder in `scratch`, or in the system's own."""
    if problem := next((file.problem for file in files if file.problem), ""):
        raise UnusableScanError(problem)
    if all(map(is_slice, files)):
        from mrmend.scans import dicom  # pydicom is slow to import, and most inputs are NIfTI.

        series, _ = dicom.sort_series(files)
        if len(series) != 1:
            raise UnusableScanError(
                f"it holds {len(series)} DICOM series, not one (see `mrmend convert`)"
            )
        return dicom.read_series(series[0], name, scratch)
    if not files[0].member:
        return read_scan(files[0].path, name)
    with scratch_folder(scratch) as folder:
        for file in files:
            copy = folder / f"scan{file.name.removeprefix(formats.stem(file.name)).lower()}"
            copy_out(file, copy)
        return read_scan(copy, name)
