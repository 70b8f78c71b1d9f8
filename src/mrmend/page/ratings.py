"""People's ratings of scans, in the table that the page exports."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mrmend.cohorts.spreadsheets import MAX_TABLE_BYTES, Row, decode, find_rows
from mrmend.core.errors import MrmendError

RATINGS = ("good", "doubtful", "bad")
CONTENT_PREFIX = "id:"  # So that a spreadsheet takes no hash for a number.
_COLUMNS = {
    "scan": ["scan"],
    "rating": ["rating"],
    "note": ["note", "notes"],
    "content": ["content"],
}
_EMPTY = ("", "n/a", "na", "#n/a", "nan", "null", "none", "-", "unrated")
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@])")
_ESCAPE = re.compile(r"\\u\{(10[0-9a-f]{4}|[0-9a-f]{1,5})\}")
_FRAGILE = re.compile(r"^[' ]| \Z|(?<= ) |[^\S ]|[\x00-\x1f\ud800-\udfff]|\\(?=u\{)")


@dataclass(frozen=True)
class Rating:
    """`rating` is one of `RATINGS`, or empty beside a note. `content` is empty if not known."""

    rating: str
    note: str = ""
    content: str = ""


def read_ratings(path: Path) -> dict[str, Rating]:
    """The ratings in a table, by scan. There are none if there is no such file."""
    if not path.exists():
        return {}
    rows = None
    if path.is_file() and path.stat().st_size <= MAX_TABLE_BYTES:
        rows = find_rows(decode(path.read_bytes()), path.name, _COLUMNS, ("scan", "rating"))
    if rows is None:
        raise MrmendError(f"'{path}' must be a CSV or TSV file with the columns scan and rating.")
    ratings: dict[str, Rating] = {}
    for row in rows:
        new = _rating(row)
        if not (new.rating or new.note):
            continue
        scan = _ESCAPE.sub(lambda m: chr(int(m[1], 16)), _FORMULA_GUARD.sub("", row["scan"]))
        if not scan:
            raise row.error("this rating names no scan.")
        old = ratings.get(scan, new)
        if old.rating and new.rating and old.rating != new.rating:
            raise row.error(
                f"'{row['scan']}' is rated {new.rating} here, but {old.rating} above. Keep one."
            )
        note = "; ".join(dict.fromkeys(filter(None, (old.note, new.note))))
        ratings[scan] = Rating(new.rating or old.rating, note, new.content or old.content)
    return ratings


def match_ratings(contents: Mapping[str, str], ratings: Mapping[str, Rating]) -> dict[str, Rating]:
    """The ratings that still hold for a study, given each scan's content hash.

    A scan whose content has changed loses its rating. One that was renamed, or whose name a
    spreadsheet took for a number, keeps it.
    """
    copies = Counter(contents.values())
    strays = {scan: rating for scan, rating in ratings.items() if scan not in contents}
    by_content = {r.content: r for r in strays.values() if r.content and copies[r.content] == 1}
    matched = {}
    for scan, content in contents.items():
        as_typed = " ".join(unicodedata.normalize("NFC", scan).split())
        for rating in (ratings.get(scan), strays.get(as_typed), by_content.get(content)):
            if rating is not None and rating.content in ("", content):
                matched[scan] = rating
                break
    return matched


def written_name(scan: str) -> str:
    r"""A scan's name for the table. What reading would change is escaped: a tab is `\u{9}`."""

    def escape(match: re.Match[str]) -> str:
        return f"\\u{{{ord(match[0]):x}}}"

    name = _FRAGILE.sub(escape, scan)
    return name if unicodedata.is_normalized("NFC", name) else re.sub(r"[^\x00-\x7f]", escape, name)


def _rating(row: Row) -> Rating:
    rating = "" if row["rating"].lower() in _EMPTY else row["rating"].lower()
    if rating and rating not in RATINGS:
        raise row.error(f"'{row['rating']}' is not a rating. Use good, doubtful or bad.")
    content = "" if row["content"].lower() in _EMPTY else row["content"]
    return Rating(rating, _FORMULA_GUARD.sub("", row["note"]), content.removeprefix(CONTENT_PREFIX))
