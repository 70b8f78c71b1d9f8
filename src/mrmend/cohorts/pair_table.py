"""A user's table of real pairs: a spoiled scan, and a good one of the same person."""

import os
from collections import Counter
from pathlib import Path

from mrmend.cohorts.spreadsheets import Columns, Row, read_rows
from mrmend.core.files import Record
from mrmend.core.hashing import digest, slug
from mrmend.scans.formats import stem

DOWNLOADED_TABLE = "pairs.tsv"  # What a download of pairs calls its table.
_COLUMNS: Columns = {
    "subject": ("subject", "subjectid", "participant", "participantid"),
    "corrupted": ("corrupted",),
    "clean": ("clean",),
}


def read_pairs(table: Path) -> list[Record]:
    """Each pair's `subject`, its `scan`'s name, and the paths `corrupted` and `clean`.

    A row that is there twice counts once, and subjects that differ only in case are one.
    """
    pairs: dict[str, Record] = {}
    spellings: dict[str, str] = {}
    owners: dict[str, str] = {}
    for row in read_rows(table, _COLUMNS, list(_COLUMNS)):
        for column in (column for column in _COLUMNS if not row[column]):
            raise row.error(f"its `{column}` is empty.")
        subject = spellings.setdefault(row["subject"].casefold(), row["subject"])
        moved, still = (_path(table, row, column) for column in ("corrupted", "clean"))
        if moved == still:
            raise row.error("`corrupted` and `clean` are the same file.")
        if owners.setdefault(still, subject) != subject:
            raise row.error(f"'{row['clean']}' already has the subject '{owners[still]}'.")
        pair = {"subject": subject, "corrupted": moved, "clean": still}
        if pairs.setdefault(moved, pair) != pair:
            raise row.error(f"'{row['corrupted']}' is already in another pair.")
    names = {path: slug(stem(Path(path).name)) for path in pairs}
    uses = Counter(name.lower() for name in names.values())
    for path, name in names.items():
        place = digest(os.path.relpath(path, table.parent), length=6)
        pairs[path]["scan"] = name if uses[name.lower()] == 1 else f"{name}-{place}"
    return sorted(pairs.values(), key=lambda pair: (pair["subject"], pair["clean"], pair["scan"]))


def _path(table: Path, row: Row, column: str) -> str:
    path = table.parent / Path(row[column].replace("\\", "/")).expanduser()
    if not os.path.lexists(path):
        raise row.error(f"there is no '{row[column]}'. Paths start from the table's folder.")
    return os.path.normpath(path)
