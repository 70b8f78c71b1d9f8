"""The tables that describe the cohort and its split."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from mrmend.cohorts.folds import in_fold, sides_of
from mrmend.cohorts.outcomes import kind_of_reason, outcome_tables
from mrmend.cohorts.split import SIDES
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_text, write_tsv
from mrmend.evaluation.tables import write_table

_FACTS = {"field_strength": "Field strength", "processing": "Processing", "quality": "Quality"}


def write_cohort_tables(
    converted: Iterable[StrPath],
    cohort: StrPath,
    name: str,
    split: StrPath,
    table: StrPath,
    scans: StrPath,
    skipped: StrPath,
    reasons: StrPath,
) -> None:
    """From the manifests of conversion and the split cohort, write its five tables."""
    outcomes = read_manifests(converted)
    _write_outcomes(outcomes, scans, skipped)
    kinds = Counter(kind_of_reason(row["reason"]) for row in outcomes if "reason" in row)
    counted = ({"inputs": count, "reason": kind} for kind, count in kinds.most_common())
    write_tsv(reasons, ("inputs", "reason"), counted)
    members = read_json(cohort)
    folds = len(sides_of(members[0]))
    folded = (scan | {"fold": fold} for fold in range(folds) for scan in in_fold(members, fold))
    write_tsv(split, ("subject", "scan", "split", "fold")[: 3 + (folds > 1)], folded)
    rows = []
    for side in SIDES:
        here = [scan for scan in members if scan["split"] == side]
        counts = {"subjects": len({scan["subject"] for scan in here}), "scans": len(here)}
        rows.append({"split": side, **counts, **{fact: _tally(here, fact) for fact in _FACTS}})
    values = pd.DataFrame(rows)
    shown = values.rename(columns=lambda column: _FACTS.get(column, column.title()))
    which = f", in the first of {folds} folds" * (folds > 1)
    write_table(
        table, values, shown, f"Cohort: {name}{which}. Numbers of scans are in parentheses."
    )


def write_scans(
    converted: Iterable[StrPath], cohort: StrPath, scans: StrPath, skipped: StrPath
) -> None:
    """Account for every input of a test set's own cohort."""
    admitted, reason = (
        {scan["scan"] for scan in read_json(cohort)},
        "the study trains on its subject",
    )
    outcomes = [
        {"source": row["source"], "reason": reason}
        if "path" in row and row["image_id"] not in admitted
        else row
        for row in read_manifests(converted)
    ]
    _write_outcomes(outcomes, scans, skipped)


def _write_outcomes(outcomes: list[Record], scans: StrPath, skipped: StrPath) -> None:
    for path, text in zip((scans, skipped), outcome_tables(outcomes), strict=True):
        write_text(path, text)


def _tally(scans: list[Record], fact: str) -> str:
    unit = " T" if fact == "field_strength" else ""
    missing = "unrated" if fact == "quality" else "unknown"
    counts = Counter(
        f"{str(scan[fact]).removesuffix('.0')}{unit}" if scan.get(fact) else missing
        for scan in scans
    )
    return ", ".join(f"{value} ({count})" for value, count in counts.most_common())
