"""The two tables that account for every input: what was converted, and what was skipped and why."""

import re
from collections import Counter

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, as_tsv
from mrmend.scans.formats import VOLUME_FORMATS

SCAN_COLUMNS = (
    *("subject", "image_id", "path", "source", "description", "series_id", "processing"),
    *("quality", "field_strength", "visit", "group", "sex", "age", "shape", "voxel_mm", "checksum"),
    *("subject_from", "split", "hashed_split"),
)


def outcome_tables(outcomes: list[Record]) -> tuple[str, str]:
    """The text of `scans.tsv` and of `skipped.tsv`."""
    kept = sorted((r for r in outcomes if "path" in r), key=lambda r: (r["subject"], r["image_id"]))
    left = sorted((row for row in outcomes if "reason" in row), key=lambda row: row["source"])
    return as_tsv(SCAN_COLUMNS, kept), as_tsv(("source", "reason"), left)


def count_line(outcomes: list[Record]) -> str:
    """Such as `9 scans converted, 3 skipped`."""
    kept = sum("path" in row for row in outcomes)
    return f"{kept} scans converted, {len(outcomes) - kept} skipped"


def kind_of_reason(reason: str) -> str:
    """A reason without its numbers and its paths."""
    return re.sub(
        r"(?<!T)\d+(\.\d+)?", "N", re.sub(r"(?<=^a duplicate of ).*", "another input", reason)
    )


def check_any_usable(outcomes: list[Record], download: StrPath) -> None:
    """If nothing was converted, raise an error that lists the commonest reasons."""
    if any("path" in row for row in outcomes):
        return
    kinds = Counter(kind_of_reason(row["reason"]) for row in outcomes)
    examples = {kind_of_reason(row["reason"]): row for row in reversed(outcomes)}
    reasons = [
        f"\n  {count} × {examples[kind]['reason']} (such as {examples[kind]['source']})"
        for kind, count in kinds.most_common(8)
    ]
    raise MrmendError(
        f"No usable scan in '{download}'. Looked for heads as DICOM, {VOLUME_FORMATS}, "
        "in an ADNI download (zipped or not), a BIDS dataset or any other folder. "
        f"{count_line(outcomes)}.{''.join(reasons)}"
    )
