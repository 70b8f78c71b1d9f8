"""Read tables as spreadsheets save them: any delimiter, titles above, blank rows, odd numbers."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ftfy import guess_bytes

from mrmend.core.errors import MrmendError

MAX_TABLE_BYTES = 2**28
_HEADER_WITHIN = 30
_WHOLE_NUMBER = re.compile(r"([-+]?(?:\d{1,3}(?:[,.' ]\d{3})+|\d+))(?:[.,]0{1,2})?")

# For each column that is wanted, the headings that it goes by, in lower case and without spaces.
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Row:
    """The wanted cells of one line. A cell that the table lacks is empty."""

    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> MrmendError:
        """An error that names this row's table and line."""
        return MrmendError(f"{self.place}: {problem}")

    def number(self, column: str, prefix: str = "") -> int | None:
        """A whole number, perhaps after a letter as in `I123`. None for an empty cell."""
        text = self[column].upper().replace("\N{MINUS SIGN}", "-").lstrip("'").removeprefix(prefix)
        if text in ("", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "-"):
            return None
        if not (match := _WHOLE_NUMBER.fullmatch(text)):
            raise self.error(f"'{self[column]}' should be a whole number, written out in full.")
        return int(re.sub(r"[,.' ]", "", match[1]))


def decode(content: bytes) -> str:
    """The text of a table in any common encoding."""
    return guess_bytes(content)[0].removeprefix("\N{BYTE ORDER MARK}")


def find_rows(text: str, name: str, columns: Columns, needed: Sequence[str]) -> list[Row] | None:
    """The rows below the first line that has the `needed` headings; None if no line has."""
    for delimiter in ",;\t|":
        lines = _lines(text, delimiter, name)
        for _, cells in islice(lines, _HEADER_WITHIN):
            headings = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in cells]
            places = {
                column: headings.index(found)
                for column, names in columns.items()
                if (found := next((n for n in names if n in headings), None))
            }
            if set(needed) <= places.keys():
                return [
                    Row(f"{name}, line {n}", {c: row[i] for c, i in places.items() if i < len(row)})
                    for n, row in lines
                    if any(row) and row != cells
                ]
    return None


def read_rows(path: Path, columns: Columns, needed: Sequence[str]) -> list[Row]:
    """The rows of a table that the user named, which must have the `needed` columns."""
    if not path.is_file():
        raise MrmendError(f"There is no table '{path}'.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise MrmendError(f"'{path}' is over the limit for tables, {MAX_TABLE_BYTES:,} bytes.")
    rows = find_rows(decode(path.read_bytes()), path.name, columns, needed)
    if rows is None:
        wanted = " and one named ".join(" or ".join(columns[column]) for column in needed)
        raise MrmendError(f"'{path}' must be a CSV or TSV file with a column named {wanted}.")
    if not rows:
        raise MrmendError(f"'{path}' has headings, but no rows.")
    return rows


def _lines(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield (
                reader.line_num,
                [" ".join(unicodedata.normalize("NFC", c).split()) for c in cells],
            )
    except csv.Error as error:
        raise MrmendError(f"{name}, line {reader.line_num}: {error}.") from error
