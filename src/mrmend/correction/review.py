"""The review of `mrmend correct`: a page and a table, worst first, and a paragraph."""

import os
from collections.abc import Callable, Mapping
from itertools import starmap
from pathlib import Path

from mrmend.core.cache import Cache
from mrmend.core.files import Record, as_tsv
from mrmend.correction import methods, verdict
from mrmend.correction.presentation import (
    MEASURES,
    RATINGS,
    described,
    free_page,
    number,
    views_of,
    write_beside,
)
from mrmend.mend.scan import Repaired
from mrmend.page import page
from mrmend.page.ratings import Rating, match_ratings, read_ratings
from mrmend.quality.reasons import REASONS, flagged, total_error

VIEWS = ("mosaic", "background", "after", "removed")
Pictures = Mapping[str, bytes | Path]
_WHEN = ("before", "after")
_COLUMNS = [
    *("scan", "verdict", "repaired"),
    *(f"{name}_{when}" for name in ("total", *REASONS) for when in _WHEN),
    *("output", "reason", "rating"),
]
_RELEASED_TABLE = "scan\tverdict\ttotal_before\ttotal_after\tanisotropy_before\t"
_INTRODUCTION = (
    "The detectors of mrmend check measured each scan and its result. They cannot tell if lost "
    "detail came back, so a scan with motion or thick slices stays “still degraded”, however it "
    "looks. Anatomy under “Removed”, beyond smooth shading, means that the repair altered it. "
    "mrmend can miss an artifact, and is not for diagnosis."
)


def summary(report: Record) -> str:
    """A report in one line, such as `improved (spike 4.2% → 0.1%)`."""
    if "reason" in report:
        failed = report["verdict"] == verdict.FAILED
        return f"{'FAILED' if failed else report['verdict']}: {report['reason']}"
    return f"{report['verdict']} ({_findings(report)})"


def draw(repaired: Repaired) -> dict[str, bytes]:
    """The JPEGs of one scan."""
    views, before = views_of(repaired.before), repaired.before.volume.numpy()
    pictures = {"mosaic": views.mosaic(before), "background": views.background(before)}
    if repaired.after is not repaired.before:
        after = repaired.after.volume.numpy()
        pictures |= {"after": views.mosaic(after), "removed": views.removed(before, after)}
    return pictures


def write_review(
    folder: Path, reports: list[Record], pictures: Callable[[Path], Pictures], cache: Cache
) -> Path:
    """Write the table, the paragraph and the page, beside any of the user's own. Gives the page."""
    ratings = read_ratings(folder / RATINGS)
    matched = match_ratings({report["scan"]: _id(report) for report in reports}, ratings)
    rows = (_row(report, folder, matched) for report in reports)
    write_beside(folder / "review.tsv", as_tsv(_COLUMNS, rows), cache, _RELEASED_TABLE)
    if paragraph := methods.paragraph(reports):
        write_beside(folder / "methods.txt", paragraph, cache)
    path = free_page(folder / "review.html")
    write_page(path, reports, lambda report: pictures(Path(report["path"])), ratings)
    return path


def write_page(
    path: Path,
    reports: list[Record],
    pictures: Callable[[Record], Pictures],
    ratings: Mapping[str, Rating] | None = None,
) -> None:
    """`pictures` gives a report's JPEGs, or their paths."""
    entries = [
        _entry(report, {} if "reason" in report else pictures(report))
        for report in verdict.worst_first(reports)
    ]
    title = "mrmend review"
    page.write_page(path, title, _INTRODUCTION, verdict.ORDER, MEASURES, entries, ratings or {})


def _findings(report: Record) -> str:
    def finding(name: str, entry: Record) -> str:
        if name not in REASONS:
            return name
        before, after = (number(name, entry[when]) for when in ("before", "after"))
        if entry["repaired"]:
            return f"{name} {before} → {after}"
        is_new = not flagged({name: entry["before"]})
        return (
            f"{name} {after}, seen after the repair" if is_new else f"{name} {before}, not repaired"
        )

    return "; ".join(starmap(finding, report["artifacts"].items())) or "no artifact found"


def _row(report: Record, folder: Path, ratings: Mapping[str, Rating]) -> Record:
    row = {key: report.get(key) for key in ("scan", "verdict", "reason")}
    if "quality" not in report:
        return row
    row["output"] = os.path.relpath(report["path"], folder)
    row["repaired"] = "+".join(methods.repairs_of(report)) or "none"
    for when, values in report["quality"].items():
        row[f"total_{when}"] = round(total_error(values), 5)
        row |= {f"{name}_{when}": "n/a" if v is None else v for name, v in values.items()}
    return row | ({"rating": ratings[report["scan"]].rating} if row["scan"] in ratings else {})


def _id(report: Record) -> str:
    """What a rating is of: the result, and so also the scan."""
    return str(report.get("output", ""))[:16]


def _entry(report: Record, pictures: Pictures) -> page.Entry:
    quality, artifacts = report.get("quality", {}), report.get("artifacts", {})
    made_by = f"mrmend {report['version']}, {report['weights']['file']} weights" if quality else ""
    return page.Entry(
        scan=report["scan"],
        content=_id(report),
        verdict=report["verdict"],
        summary=report.get("reason") or _findings(report),
        reasons=list(artifacts),
        values=quality.get("before", {}),
        after=quality["after"] if quality and report["changed"] else {},
        facts={"made by": f"{made_by} ({report['weights']['sha256'][:12]})"} if quality else {},
        notes=list(filter(None, (described(*item) for item in artifacts.items()))),
        marks=[],
        pictures=dict(pictures),
    )
