"""What only a whole study tells: its outliers, the best run of each session, and the order."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from mrmend.cohorts.subjects import ADNI_SUBJECT, known_subject
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.correction.verdict import FAILED, SKIPPED
from mrmend.page.ratings import Rating, match_ratings
from mrmend.quality.reasons import BAD, DOUBTFUL, GOOD, REASONS

logger = logging.getLogger(__name__)

VERDICTS = (BAD, DOUBTFUL, FAILED, GOOD, SKIPPED)
# MRIQC's measures, each with 1 if higher is worse, and -1 if lower is.
FAMILIAR = {"snr": -1, "cnr": -1, "cjv": 1, "efc": 1, "fber": -1, "fwhm_mm": 1}
FEWEST_PEERS = 8
_OUTLYING = 3.5  # Iglewicz and Hoaglin's limit on the modified z-score.
# Set by hand, so that a trifle in a very even study is no outlier: the least spread of the log of a
# measure, and the least badness of a reason.
_LEAST_SPREAD, _LEAST_BADNESS = 0.05, 0.5
_SESSIONS = (
    re.compile(r"(?<![A-Za-z0-9])(ses-[^\W_]+)"),
    re.compile(rf"{ADNI_SUBJECT}/[^/]+/(\d{{4}}-\d\d-\d\d)"),
)


def whose(scan: str) -> Record:
    """The `subject` and the `session`, where the path has a BIDS, ADNI or IXI id for them."""
    found = next(filter(None, (pattern.search(scan) for pattern in _SESSIONS)), None)
    return {"subject": known_subject(scan), "session": found and found[1]}


def scanner_of(fields: Record) -> str | None:
    """Its make and strength, and a mark that tells it from others of that make."""
    words = [str(fields.get(key) or "") for key in ("Manufacturer", "ManufacturersModelName")]
    if not any(words):
        return None
    if isinstance(strength := fields.get("MagneticFieldStrength"), int | float):
        words.append(f"{strength:.2g} T")
    if serial := fields.get("DeviceSerialNumber") or fields.get("StationName"):
        words.append(f"#{digest(str(serial), length=4)}")
    return " ".join(filter(None, words))[:80]


def compared(records: list[Record], ratings: Mapping[str, Rating]) -> list[Record]:
    """The records, worst first, with their `outliers`, `best_run`, `rating` and `note`."""
    rows = sorted(map(dict, records), key=_order)
    measured = [row for row in rows if "problem" not in row]
    matched = match_ratings({row["scan"]: row["content"] for row in measured}, ratings)
    for row in measured:
        row["outliers"], row["best_run"] = [], None
        if rating := matched.get(row["scan"]):
            row |= {"rating": rating.rating, "note": rating.note}
    if lost := max(0, len(ratings) - len(matched)):
        logger.warning("%d of the ratings are of scans that have changed, or are not here.", lost)
    for alike in _grouped(measured, "suffix"):
        for peers in _grouped(alike, "scanner"):
            _mark_outliers(peers, peers if len(peers) >= FEWEST_PEERS else alike)
    for runs in _grouped(
        [row for row in measured if row["subject"]], "subject", "session", "suffix"
    ):
        best = min(runs, key=_preference)
        for row in runs:
            row["best_run"], row["runs"] = row is best, len(runs)
    return rows


def _order(row: Record) -> tuple[int, float, str]:
    return VERDICTS.index(row["verdict"]), -row.get("badness", 0), row["scan"]


def _preference(row: Record) -> tuple[int, float]:
    """A person's rating comes before the verdict. Runs share their shading, contrast and matrix, so
    every reason counts, and not only the worst.
    """
    grade = VERDICTS.index(row.get("rating") or row["verdict"])
    values = row | {"motion": max(row["motion"] or 0, row["motion_before_repair"] or 0)}
    return -grade, sum(reason.badness(values[name] or 0) for name, reason in REASONS.items())


def _grouped(rows: list[Record], *keys: str) -> list[list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return list(groups.values())


def _mark_outliers(rows: list[Record], peers: list[Record]) -> None:
    for name, sign in (dict.fromkeys(REASONS, 1) | FAMILIAR).items():
        floor = REASONS[name].doubtful / 10 if name in REASONS else 1e-9
        logs = np.log([row[name] + floor for row in peers if row[name] is not None])
        if len(logs) < FEWEST_PEERS:
            continue
        usual = np.median(logs)
        spread = max(_LEAST_SPREAD, 1.4826 * np.median(np.abs(logs - usual)))
        for row in (row for row in rows if row[name] is not None):
            matters = name not in REASONS or REASONS[name].badness(row[name]) >= _LEAST_BADNESS
            if matters and sign * (np.log(row[name] + floor) - usual) > _OUTLYING * spread:
                row["outliers"].append(name)
