"""Atomic writes, and the JSON and TSV files that pass between stages."""

import csv
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
    partial = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{''.join(final.suffixes[-2:])}")
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: StrPath, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def read_json(path: StrPath) -> Any:
    return json.loads(Path(path).read_bytes())


def read_manifests(paths: Iterable[StrPath]) -> list[Record]:
    """The records of several shards, as one list."""
    return [record for path in paths for record in read_json(path)]


def write_tsv(path: StrPath, columns: Sequence[str], rows: Iterable[Mapping[Any, Any]]) -> None:
    """Write the named columns. Text that a spreadsheet would run as a formula gets a `'`."""
    with (
        atomic(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.9g}"
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
