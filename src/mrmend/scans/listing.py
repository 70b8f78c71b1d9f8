"""List the files of a download, those inside zips too, without opening any of them."""

import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.scans.formats import DANGLING_LINK

MAX_FILE_BYTES = 2**31 + 2**20  # The largest volume allowed, in float64, and a header.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)


class File(NamedTuple):
    """`source` is its path in the download. `path` is where it, or the zip that holds it, lies."""

    source: str
    path: str
    member: str = ""
    size: int = 0
    stamp: int = 0  # The time of change, or a member's CRC.
    problem: str = ""

    @property
    def name(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.source.rpartition("/")[0]


def list_files(download: Path, ignore: Iterable[Path] = ()) -> list[File]:
    """Every file below `download`, but for hidden ones and those in the folders to `ignore`."""
    if not download.exists():
        raise MrmendError(f"There is no folder or file '{download}'.")
    if not download.is_dir():
        return sorted(_entries(str(download.absolute()), download.name))
    ignored = {os.path.realpath(path) for path in ignore}
    return sorted(_walk(str(download.absolute()), "", ignored))


def _walk(folder: str, prefix: str, ignored: set[str]) -> Iterator[File]:
    ignored = ignored | {os.path.realpath(folder)}  # A link back to a parent would never end.
    try:
        entries = [entry for entry in os.scandir(folder) if not _hidden(entry.name)]
    except OSError as error:
        yield File(prefix or ".", folder, problem=f"the folder cannot be read: {error.strerror}")
        return
    for entry in entries:
        if not os.path.isdir(entry.path):  # noqa: PTH112
            yield from _entries(entry.path, prefix + entry.name)
        elif os.path.realpath(entry.path) not in ignored:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ignored)


def _entries(path: str, source: str) -> Iterator[File]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        yield File(source, path, problem=DANGLING_LINK)
        return
    if not stat.S_ISREG(status.st_mode):
        yield File(source, path, problem="it is not a regular file")
    elif source.lower().endswith(".zip"):
        yield from _members(path, source)
    else:
        yield File(source, path, "", status.st_size, status.st_mtime_ns)


def _members(path: str, source: str) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (*_ZIP_ERRORS, OSError):
        yield File(source, path, problem="the zip is truncated or damaged: download it again")
        return
    for member in members:
        name = member.filename.replace("\\", "/").removeprefix("./")
        parts = name.split("/")
        if ".." in parts or name.startswith("/"):
            yield File(f"{source}/{name}", path, problem="unsafe path: it points outside its zip")
        elif parts[-1] and not any(map(_hidden, parts)):
            yield File(f"{source}/{name}", path, member.filename, member.file_size, member.CRC)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """Open a file for reading, in its zip if it has one."""
    if file.size > MAX_FILE_BYTES:
        raise UnusableScanError(f"too large: the limit for one file is {MAX_FILE_BYTES:,} bytes")
    try:
        with (
            _archive(file.path, Path(file.path).stat().st_mtime_ns).open(file.member)
            if file.member
            else Path(file.path).open("rb")
        ) as stream:
            yield stream
    except _ZIP_ERRORS as error:
        raise UnusableScanError(f"it cannot be unzipped ({error})") from error


def copy_out(file: File, target: Path) -> None:
    """Copy a file to `target`. A member's own name never decides where it is written."""
    with opened(file) as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 2**20)


@lru_cache(maxsize=16)
def _archive(path: str, changed: int) -> zipfile.ZipFile:
    """Zips stay open, since reading a directory of 100,000 members for each would be quadratic."""
    return zipfile.ZipFile(path)
