"""An input file, which may lie in a zip."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from mrmend.core.errors import UnusableScanError

MAX_FILE_BYTES = 2**31 + 2**20  # The largest volume allowed, in float64, and a header.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)

Stamp = tuple[int, int, int, int]


class File(NamedTuple):
    """`source` is its path in the download. `path` is where it, or the zip that holds it, lies.

    With a `problem`, it cannot be opened.
    """

    source: str
    path: str
    member: str = ""
    size: int = 0
    problem: str = ""

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> File:
        """A plain file that belongs to no download."""
        return cls(Path(path).name, str(path))

    @property
    def name(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def folder(self) -> str:
        """The folder within the download; empty at its top."""
        return self.source.rpartition("/")[0]


def stamp(path: str) -> Stamp:
    """Size, inode, and the times of modification and of change, the last of which nobody can set.

    It changes whenever the content does, and also at other times.
    """
    status = os.stat(path)  # noqa: PTH116
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """Open a file for reading, in its zip if it has one."""
    if file.problem:
        raise UnusableScanError(file.problem)
    if file.size > MAX_FILE_BYTES:
        raise UnusableScanError(f"too large: the limit for one file is {MAX_FILE_BYTES:,} bytes")
    if not file.member:
        with Path(file.path).open("rb") as stream:
            yield stream
        return
    try:
        with _archive(file.path, stamp(file.path)).open(file.member) as stream:
            yield stream
    except ZIP_ERRORS as error:  # Their messages name the member, which may name a patient.
        causes = {"password": "the zip needs a password", "CRC": "it is damaged, by its CRC"}
        known = (cause for word, cause in causes.items() if word in str(error))
        cause = next(known, "the zip is damaged, or of a rare kind")
        raise UnusableScanError(f"it cannot be unzipped: {cause}") from error


def copy_out(file: File, target: Path) -> None:
    """Copy a file to `target`. A member's own name never decides where it is written."""
    with opened(file) as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 2**20)


@lru_cache(maxsize=16)
def _archive(path: str, version: Stamp) -> zipfile.ZipFile:
    """Zips stay open, since reading a directory of 100,000 members for each would be quadratic."""
    return zipfile.ZipFile(path)
