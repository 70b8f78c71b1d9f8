"""The heads that the shipped weights have seen, on which their scores would flatter them."""

import re
from functools import cache

from mrmend.core.config import SHIPPED_WEIGHTS
from mrmend.core.files import Record, read_json

LIST = SHIPPED_WEIGHTS / "seen.json"


def marks_of(name: str, checksum: str) -> set[str]:
    """A scan is known by its voxels. IXI's people are known by their number, in any copy."""
    return {checksum, *(f"IXI{int(n):03}" for n in re.findall(r"IXI[-_]?(\d+)", name.upper()))}


def was_seen(scan: Record) -> bool:
    return not _marks().isdisjoint(marks_of(f"{scan['subject']} {scan['scan']}", scan["checksum"]))


@cache
def _marks() -> frozenset[str]:
    return frozenset(read_json(LIST))
