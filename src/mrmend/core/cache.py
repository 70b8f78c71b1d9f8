"""The one cache. A stored result is found by the content of all the files that were read for it."""

import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mrmend.core.errors import PassingError
from mrmend.core.files import StrPath, read_json, write_json
from mrmend.core.hashing import digest
from mrmend.core.inputs import File, Stamp, opened, stamp

# A file that changed this recently may change again within one tick of a coarse clock (FAT's).
_SETTLED_NS = 2 * 10**9


class Cache:
    """Keeps hashes and records in `folder`. Without one it keeps nothing, and hashes every time.

    >>> key = cache.key(files, settings)
    >>> if (record := cache.get("scan 1", key)) is None:
    ...     record = work(files, settings)
    ...     cache.confirm(key, files, settings)
    ...     cache.put("scan 1", key, record)
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        self.folder = None if folder is None else Path(folder)

    def key(self, files: Sequence[File], *settings: Any) -> str:
        """Stands for the content of the files, in their order, and for any JSON-like settings."""
        stamps = {file.path: stamp(file.path) for file in files if not file.problem}
        places = [(os.path.abspath(file.path), file.member, file.problem) for file in files]  # noqa: PTH100
        name, version = f"hashes of {digest(places, length=32)}", digest(stamps, length=32)
        if (content := self.get(name, version)) is None:
            settled = all(map(is_settled, stamps.values()))
            content = digest([sha256(file) for file in files], length=32)
            if settled:
                self.put(name, version, content)
        return digest(content, settings, length=32)

    def confirm(self, key: str, files: Sequence[File], *settings: Any) -> None:
        """Refuse to go on with a result whose files are no longer those that gave its key."""
        if self.key(files, *settings) != key:
            raise PassingError("it changed while it was being read")

    def fingerprint(self, path: StrPath) -> str | None:
        """Stands for one file's content, such as a result's. None if there is no such file."""
        return self.key([File.at(path)]) if os.path.isfile(path) else None  # noqa: PTH113

    def get(self, name: str, key: str) -> Any:
        """The record that was put under this name, if that was with this key; or None."""
        stored, record = self._entry(name)
        return record if stored == key else None

    def last(self, name: str) -> Any:
        """The record under this name, whatever its key. It tells what an earlier run wrote."""
        return self._entry(name)[1]

    def put(self, name: str, key: str, record: Any) -> None:
        """Store any JSON-like record, in place of an earlier one of that name."""
        if self.folder:
            write_json(self.folder / _file_name(name), [key, record])

    def _entry(self, name: str) -> tuple[str | None, Any]:
        try:
            key, record = read_json(self.folder / _file_name(name)) if self.folder else (None, None)
        except FileNotFoundError, ValueError, TypeError:  # A damaged entry is made again.
            return None, None
        return key, record


def is_settled(version: Stamp) -> bool:
    """Whether any further change would give another stamp."""
    return max(version[2:]) < time.time_ns() - _SETTLED_NS


def sha256(file: File | StrPath) -> str:
    """The hash of a file's content, in hexadecimal."""
    with opened(file if isinstance(file, File) else File.at(file)) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload, unused-ignore]


def stamps_of(files: Iterable[File]) -> list[tuple[str, object]]:
    """What tells, without opening them, that files may have changed. It survives their moving."""
    listed = list(files)
    stamps = {path: stamp(path) for path in {file.path for file in listed if not file.problem}}
    return [(file.source, file.problem or stamps[file.path]) for file in listed]


def _file_name(name: str) -> str:
    return f"{digest(name, length=24)}.json"
