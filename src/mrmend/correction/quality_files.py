"""The table, the data dictionary and the page that `mrmend check` writes."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from mrmend import __version__
from mrmend.core.cache import Cache
from mrmend.core.files import Record, as_tsv
from mrmend.correction import study
from mrmend.correction.presentation import MEASURES, described, free_page, number, write_beside
from mrmend.correction.verdict import FAILED, SKIPPED
from mrmend.page.page import Entry, Measure, write_page
from mrmend.page.ratings import Rating
from mrmend.quality import iqms
from mrmend.quality.reasons import BAD, DOUBTFUL, GOOD, REASONS

_GRADES = {
    GOOD: "No reason reaches its limit.",
    DOUBTFUL: "A reason reaches its first limit. Look at the scan.",
    BAD: "A reason reaches its second limit.",
}
DICTIONARY: dict[str, Record] = {
    "scan": {"Description": "The scan's path in the input."},
    "subject": {"Description": "The BIDS, ADNI or IXI id in that path."},
    "session": {"Description": "The BIDS session, or the date of an ADNI visit."},
    "verdict": {
        "Description": f"The judgement of mrmend {__version__}.",
        "Levels": _GRADES | {FAILED: "The scan cannot be used: see `problem`."},
    },
    "reasons": {"Description": "The reasons that reach their first limit.", "Delimiter": "+"},
    **{
        name: {
            "Description": f"{r.description} Doubtful from {r.doubtful:g}, and bad from {r.bad:g}.",
            "Units": r.unit,
        }
        for name, r in REASONS.items()
    },
    **{name: iqms.DICTIONARY[name] for name in study.FAMILIAR},
    "badness": {"Description": "Of the worst reason: 1 at its first limit, and 2 at its second."},
    "motion_axis": {
        "Description": "The phase-encoding axis, along which flagged motion rings.",
        "Levels": {"x": "left–right", "y": "back–front", "z": "foot–head"},
    },
    "motion_tilt": {
        "Description": "The angle between that direction and the nearest axis of the voxels.",
        "Units": "degrees",
    },
    "motion_planes": {
        "Description": "The spoiled bands of k-space, by their distance from its centre.",
        "Units": "cycles/mm",
        "Delimiter": "+",
    },
    "scanner": {"Description": "Its make and strength, and a hash of its serial number."},
    "outliers": {
        "Description": "The measures in which the scan is far worse than others of its scanner, or "
        f"than the whole study if its scanner has under {study.FEWEST_PEERS} scans.",
        "Delimiter": "+",
    },
    "best_run": {"Description": "Whether it is the best scan of its kind in its session."},
    "repaired": {"Description": "Whether the scan is a result of mrmend correct."},
    "motion_before_repair": {
        "Description": "The motion that was flagged in it then. It still counts for the verdict.",
        "Units": REASONS["motion"].unit,
    },
    "rating": {"Description": "A person's rating, from ratings.tsv."},
    "note": {"Description": "That person's note."},
    "problem": {"Description": "Why the scan failed."},
}
_INTRODUCTION = (
    "Rate the scans, export the ratings, and save ratings.tsv beside this page: the next run "
    "puts them into quality.tsv. mrmend can miss a fault, and is not for diagnosis."
)
_FAMILIAR = [
    Measure(name, entry["Description"], entry.get("Units", ""), False, None, None, False)
    for name, entry in iqms.DICTIONARY.items()
]


def summary(row: Record) -> str:
    """A scan in one line, such as `doubtful (motion 2.1%)`."""
    if "problem" in row:
        return f"{'FAILED' if row['verdict'] == FAILED else row['verdict']}: {row['problem']}"
    return f"{row['verdict']} ({_findings(row)})" if row["reasons"] else row["verdict"]


def write(
    folder: Path,
    rows: list[Record],
    pictures: Mapping[str, Mapping[str, Path]],
    ratings: Mapping[str, Rating],
    cache: Cache,
) -> Path:
    """Write the three files, beside any of the user's own. Gives the page's path."""
    cells = (_cells(row) for row in rows if row["verdict"] != SKIPPED)
    write_beside(folder / "quality.tsv", as_tsv(list(DICTIONARY), cells), cache)
    text = json.dumps(DICTIONARY, indent=1, ensure_ascii=False)
    write_beside(folder / "quality.json", text + "\n", cache)
    entries = [_entry(row, {} if "problem" in row else pictures[row["scan"]]) for row in rows]
    page, measures = free_page(folder / "quality.html"), [*MEASURES, *_FAMILIAR]
    write_page(page, "mrmend check", _INTRODUCTION, study.VERDICTS, measures, entries, ratings)
    return page


def _findings(row: Record) -> str:
    earlier = row["motion_before_repair"]
    return "; ".join(
        f"motion {number(name, earlier)} before its repair"
        if name == "motion" and earlier
        else f"{name} {number(name, row[name])}"
        for name in row["reasons"]
    )


def _cells(row: Record) -> Record:
    cells = {name: row.get(name) for name in DICTIONARY}
    if motion := row.get("details", {}).get("motion"):
        cells["motion_axis"] = "xyz"[motion["axis"]]
        cosine = min(1.0, abs(motion["direction"][motion["axis"]]))
        cells["motion_tilt"] = round(math.degrees(math.acos(cosine)), 1)
        cells["motion_planes"] = [f"{low:g}-{high:g}" for low, high in motion["planes"]]
    return {name: _cell(value) for name, value in cells.items()}


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return float(f"{value:.5g}")
    value = "+".join(value) if isinstance(value, list) else value
    return "n/a" if value in (None, "") else value


def _entry(row: Record, pictures: Mapping[str, Path]) -> Entry:
    measured = "problem" not in row
    marks = [f"outlier: {name}" for name in row.get("outliers", [])]
    marks += ["best run"] * bool(row.get("best_run") and row.get("runs", 0) > 1)
    return Entry(
        scan=row["scan"],
        content=row.get("content", ""),
        verdict=row["verdict"],
        summary=_findings(row) or "no fault found" if measured else row["problem"],
        reasons=row.get("reasons", []),
        values={name: row[name] for name in (*REASONS, *study.FAMILIAR)} if measured else {},
        after={},
        facts={key: row[key] for key in ("subject", "session", "scanner") if row.get(key)},
        notes=list(filter(None, (described(*item) for item in row.get("details", {}).items()))),
        marks=marks + ["repaired by mrmend"] * bool(row.get("repaired")),
        pictures=dict(pictures),
    )
