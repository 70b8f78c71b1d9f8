"""List the files of a download, those inside zips too, without opening any of them."""

import os
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.inputs import ZIP_ERRORS, File
from mrmend.scans.formats import NOT_FETCHED, POINTERS

NO_PERMISSION = "there is no permission to read it"


def list_files(download: Path, ignore: Iterable[Path] = ()) -> list[File]:
    """Every file below `download`, but for hidden ones and those in the folders to `ignore`.

    A file or folder that cannot be read is listed too, with its `problem`.
    """
    if not os.path.lexists(download):
        raise MrmendError(f"There is no folder or file '{download}'.")
    if not download.is_dir():
        return sorted(_entries(str(download), download.name))
    ignored = {os.path.realpath(path) for path in ignore}
    return sorted(_walk(str(download), "", ignored))


def why_unreachable(path: str, error: OSError) -> str:
    """The cause of a failure to look at a path. It does not quote the path."""
    if isinstance(error, PermissionError):
        return NO_PERMISSION
    if not isinstance(error, FileNotFoundError):
        return f"it cannot be read: {error.strerror}"
    if not Path(path).is_symlink():
        return "there is no such file"
    annexed = "annex/" in str(Path(path).readlink())
    return f"it is a dangling link: {NOT_FETCHED if annexed else 'its target is missing'}"


def _walk(folder: str, prefix: str, ignored: set[str]) -> Iterator[File]:
    ignored = ignored | {os.path.realpath(folder)}  # A link back to a parent would never end.
    try:
        entries = [entry for entry in os.scandir(folder) if not _hidden(entry.name)]
    except OSError as error:
        problem = f"the folder cannot be read: {error.strerror}"
        yield File(prefix.rstrip("/") or ".", folder, problem=problem)
        return
    for entry in entries:
        if not os.path.isdir(entry.path):  # noqa: PTH112
            yield from _entries(entry.path, prefix + entry.name)
        elif os.path.realpath(entry.path) not in ignored:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ignored)


def _entries(path: str, source: str) -> Iterator[File]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        yield File(source, path, problem=why_unreachable(path, error))
        return
    if not stat.S_ISREG(status.st_mode):
        yield File(source, path, problem="it is not a regular file")
    elif not os.access(path, os.R_OK):
        yield File(source, path, problem=NO_PERMISSION)
    elif source.lower().endswith(".zip"):
        yield from _members(path, source)
    else:
        yield File(source, path, "", status.st_size)


def _members(path: str, source: str) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (*ZIP_ERRORS, OSError):
        damaged = "the zip is truncated or damaged: download it again"
        yield File(source, path, problem=NOT_FETCHED if is_pointer(Path(path)) else damaged)
        return
    for member in members:
        name = member.filename.replace("\\", "/").removeprefix("./")
        parts = name.split("/")
        if ".." in parts or name.startswith("/"):
            yield File(f"{source}/{name}", path, problem="unsafe path: it points outside its zip")
        elif parts[-1] and not any(map(_hidden, parts)):
            yield File(f"{source}/{name}", path, member.filename, member.file_size)


def is_pointer(path: Path) -> bool:
    """Whether the file is the placeholder that git-annex or Git LFS keeps for its content."""
    with path.open("rb") as file:
        return file.read(32).startswith(POINTERS)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
