"""The review: one offline page and one table, with the worst scans first."""

import base64
import itertools
import logging
import os
from collections.abc import Callable
from pathlib import Path

import jinja2

from mrmend.artifacts.settings import NAMES
from mrmend.core.cache import Cache
from mrmend.core.files import Record, as_tsv
from mrmend.core.ownership import (
    is_sealed_page,
    may_replace_table,
    write_own_table,
    write_sealed_page,
)
from mrmend.correction import verdict
from mrmend.correction.pictures import REMOVED_RANGE

logger = logging.getLogger(__name__)

MOST_PICTURES = 500
_AXES = ("left–right", "back–front", "foot–head")
_WHEN = ("before", "after")
_COLUMNS = [
    *("scan", "verdict"),
    *(f"{name}_{when}" for name in ("total", *NAMES) for when in _WHEN),
    *("output", "reason"),
]
_RELEASED_PAGE = (b"<title>mrmend review</title>", b"axial, coronal and sagittal")


def summary(report: Record) -> str:
    """A report in one line, such as `improved (spike 4.2% → not detected)`."""
    if "reason" in report:
        failed = report["verdict"] == verdict.FAILED
        return f"{'FAILED' if failed else report['verdict']}: {report['reason']}"
    found = [
        f"{name} {entry['before']:.1%} → "
        + (f"{entry['after']:.1%}" if entry["after"] else "not detected")
        if entry["repaired"]
        else f"{name} {entry['before']:.1%}, not repaired"
        for name, entry in report["artifacts"].items()
    ]
    return f"{report['verdict']} ({'; '.join(found) or 'no artifact found'})"


def write_review(
    folder: Path, reports: list[Record], picture: Callable[[Path], Path], cache: Cache
) -> Path:
    """Write the table and the page, beside any of the user's own. Gives the page's path."""
    header = as_tsv(_COLUMNS, [])
    table = _free(folder / "review.tsv", lambda path: may_replace_table(path, cache, header))
    write_own_table(table, as_tsv(_COLUMNS, (_row(report, folder) for report in reports)), cache)
    page = free_page(folder / "review.html")

    def content(report: Record) -> bytes:
        return file.read_bytes() if (file := picture(Path(report["path"]))).exists() else b""

    write_page(page, reports, content)
    return page


def free_page(wanted: Path) -> Path:
    """The wanted path; or the next numbered one, if the user's own page lies there."""

    def is_ours(path: Path) -> bool:
        if not path.is_file():
            return not os.path.lexists(path)
        content = path.read_bytes()
        return is_sealed_page(content) or all(mark in content for mark in _RELEASED_PAGE)

    return _free(wanted, is_ours)


def _free(wanted: Path, may_replace: Callable[[Path], bool]) -> Path:
    others = (wanted.with_stem(f"{wanted.stem}_{number}") for number in itertools.count(2))
    path = next(filter(may_replace, itertools.chain([wanted], others)))
    if path != wanted:
        logger.warning("%s is not as mrmend wrote it, so it stays: see %s.", wanted, path.name)
    return path


def _row(report: Record, folder: Path) -> Record:
    row = {key: report.get(key) for key in ("scan", "verdict", "reason")}
    if (artifacts := report.get("artifacts")) is not None:
        row["output"] = os.path.relpath(report["path"], folder)
        for when in _WHEN:
            row[f"total_{when}"] = round(verdict.total(artifacts, when), 5)
            row |= {f"{n}_{when}": round(artifacts.get(n, {}).get(when, 0), 5) for n in NAMES}
    return row


def write_page(path: Path, reports: list[Record], picture: Callable[[Record], bytes]) -> None:
    """Write the review as one offline file. `picture` gives a report's JPEG."""
    loader = jinja2.PackageLoader("mrmend.correction", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "described": _described}
    pages.filters["severity"] = lambda share: f"{100 * share:.1f}" if share else "–"
    reports = verdict.worst_first(reports)
    found = {name for report in reports for name in report.get("artifacts", {})}
    page = pages.get_template("review.html").render(
        reports=reports,
        names=[name for name in NAMES if name in found],
        picture=lambda report: base64.b64encode(picture(report)).decode(),
        most_pictures=MOST_PICTURES,
        removed_range=REMOVED_RANGE,
    )
    write_sealed_page(path, page)


def _described(entry: Record) -> str:
    """An artifact's parameters, in a few words."""
    words = {
        "axis": lambda axis: f"along {_AXES[axis]}",
        "kind": str,
        "num_ghosts": "{} ghosts".format,
        "downsampling": "slices {:.1f} voxels thick".format,
        "waves": lambda waves: f"{len(waves)} in k-space",
        "degrees": lambda moves: f"{len(moves)} sudden moves solved",
        "gamma": "γ = {:.2f}".format,
    }
    return ", ".join(say(entry[key]) for key, say in words.items() if key in entry)
