"""The heads that the shipped weights have seen, on which their scores would flatter them."""

import re
from functools import cache
from pathlib import Path

from mrmend.core.files import Record, read_json

LIST = Path(__file__).parents[1] / "weights" / "seen.json"


def marks_of(name: str, checksum: str) -> set[str]:
    """A scan is known by its voxels. IXI's people are known by their number, in any copy."""
    return {checksum, *(f"IXI{int(n):03}" for n in re.findall(r"IXI[-_]?(\d+)", name.upper()))}


def was_seen(scan: Record) -> bool:
    return not _marks().isdisjoint(marks_of(f"{scan['subject']} {scan['scan']}", scan["checksum"]))


@cache
def _marks() -> frozenset[str]:
    return frozenset(read_json(LIST))
