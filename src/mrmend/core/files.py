"""Atomic writes, and the JSON and TSV files that pass between stages."""

import csv
import io
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]
Record = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place if the block succeeds.

    The hidden path has the same extension, for writers that choose a format by it.
    """
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    extension = "".join(final.suffixes[-2:])[-16:]
    partial = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{extension}")
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: StrPath | None) -> Iterator[Path]:
    """A hidden, empty folder for as long as the block runs; by default, in the system's own."""
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=parent) as folder:
        yield Path(folder)


def write_bytes(path: StrPath, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: StrPath, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def read_json(path: StrPath) -> Any:
    return json.loads(Path(path).read_bytes())


def read_manifests(paths: Iterable[StrPath]) -> list[Record]:
    """The records of several shards, as one list."""
    return [record for path in paths for record in read_json(path)]


def write_tsv(path: StrPath, columns: Sequence[str], rows: Iterable[Mapping[Any, Any]]) -> None:
    """Write the named columns of `rows` atomically: see `as_tsv`."""
    write_text(path, as_tsv(columns, rows))


def as_tsv(columns: Sequence[str], rows: Iterable[Mapping[Any, Any]]) -> str:
    """The named columns. Text that a spreadsheet would run as a formula gets a `'`."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.9g}"
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def clear_leftovers(folder: StrPath, older_than: float = 0.0) -> None:
    """Remove the partial files and scratch folders of killed runs. The age is in seconds."""
    for pattern in (".scratch-*", ".partial-*"):
        for path in list(Path(folder).rglob(pattern)):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime >= older_than:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
