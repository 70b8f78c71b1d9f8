"""The review: one offline page and one table, with the worst scans first."""

import base64
import os
from collections.abc import Callable
from pathlib import Path

import jinja2

from mrmend.artifacts.settings import NAMES
from mrmend.core.files import Record, atomic, write_text, write_tsv
from mrmend.correction import verdict
from mrmend.correction.pictures import REMOVED_RANGE

MOST_PICTURES = 500
_AXES = ("left–right", "back–front", "foot–head")
_WHEN = ("before", "after")


def summary(report: Record) -> str:
    if report["verdict"] == verdict.FAILED:
        return f"FAILED: {report['reason']}"
    found = [
        f"{name} {entry['before']:.1%} → {entry['after']:.1%}"
        if entry["repaired"]
        else f"{name} {entry['before']:.1%}, not repaired"
        for name, entry in report["artifacts"].items()
    ]
    return f"{report['verdict']} ({'; '.join(found) or 'no artifact found'})"


def write_table(path: Path, reports: list[Record], folder: Path) -> None:
    rows = []
    for report in verdict.worst_first(reports):
        row = {key: report.get(key) for key in ("scan", "verdict", "reason")}
        if (artifacts := report.get("artifacts")) is not None:
            row["output"] = os.path.relpath(report["path"], folder)
            for when in _WHEN:
                row[f"total_{when}"] = round(verdict.total(artifacts, when), 5)
                row |= {f"{n}_{when}": round(artifacts.get(n, {}).get(when, 0), 5) for n in NAMES}
        rows.append(row)
    severities = [f"{name}_{when}" for name in ("total", *NAMES) for when in _WHEN]
    write_tsv(path, ["scan", "verdict", *severities, "output", "reason"], rows)


def write_page(path: Path, reports: list[Record], picture: Callable[[Record], bytes]) -> None:
    loader = jinja2.PackageLoader("mrmend.correction", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "described": _described}
    reports = verdict.worst_first(reports)
    found = {name for report in reports for name in report.get("artifacts", {})}
    page = pages.get_template("review.html").render(
        reports=reports,
        names=[name for name in NAMES if name in found],
        picture=lambda report: base64.b64encode(picture(report)).decode(),
        most_pictures=MOST_PICTURES,
        removed_range=REMOVED_RANGE,
    )
    write_text(path, page)


def save_picture(path: Path, picture: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(picture)


def load_picture(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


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
