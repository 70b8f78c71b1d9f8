"""The two tables that account for every input: what was converted, and what was skipped and why."""

import re
from collections import Counter

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, write_tsv
from mrmend.scans.formats import VOLUME_FORMATS

SCAN_COLUMNS = (
    *("subject", "image_id", "path", "source", "description", "series_id", "processing"),
    *("quality", "field_strength", "visit", "group", "sex", "age", "shape", "voxel_mm", "checksum"),
)


def write_accounts(outcomes: list[Record], scans: StrPath, skipped: StrPath) -> None:
    kept = sorted((r for r in outcomes if "path" in r), key=lambda r: (r["subject"], r["image_id"]))
    write_tsv(scans, SCAN_COLUMNS, kept)
    left = sorted((row for row in outcomes if "reason" in row), key=lambda row: row["source"])
    write_tsv(skipped, ("source", "reason"), left)


def count_line(outcomes: list[Record]) -> str:
    kept = sum("path" in row for row in outcomes)
    return f"{kept} scans converted, {len(outcomes) - kept} skipped"


def check_any_usable(outcomes: list[Record], download: StrPath) -> None:
    if any("path" in row for row in outcomes):
        return
    kinds = Counter(re.sub(r"\d+", "", row["reason"]) for row in outcomes)
    examples = {re.sub(r"\d+", "", row["reason"]): row for row in reversed(outcomes)}
    reasons = [
        f"\n  {count} × {examples[kind]['reason']} (such as {examples[kind]['source']})"
        for kind, count in kinds.most_common(8)
    ]
    raise MrmendError(
        f"No usable scan in '{download}'. Looked for T1-weighted heads as DICOM, {VOLUME_FORMATS}, "
        "in an ADNI download (zipped or not), a BIDS dataset or any other folder. "
        f"{count_line(outcomes)}.{''.join(reasons)}"
    )
