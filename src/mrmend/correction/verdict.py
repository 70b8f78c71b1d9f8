"""How bad a scan was, how bad it still is, and the order in which to look at a study's scans.

A severity is what a detector measures, as a share of bright tissue: see docs/correct.md.
"""

import math

from mrmend.core.files import Record

UNCHANGED, IMPROVED, DEGRADED = "unchanged", "improved", "still degraded"
FAILED, OUTDATED, SKIPPED = "failed", "outdated", "skipped"
_ORDER = (DEGRADED, FAILED, OUTDATED, IMPROVED, UNCHANGED, SKIPPED)
_TOLERABLE = 0.02  # Set by hand: the total severity that a repaired scan may keep.
# No repair brings back what these destroyed, however much better the scan looks.
_LASTING = ("motion", "anisotropy")
_LASTING_NOISE = 0.05  # On simulated scans, removing more leaves an error over the tolerable.


def total(artifacts: Record, when: str) -> float:
    """The root sum of squares of the severities, `before` or `after`."""
    return math.hypot(*(entry[when] for entry in artifacts.values()))


def of(artifacts: Record, changed: bool) -> str:
    """The verdict on a scan with these artifacts."""
    lasting = any(name in artifacts for name in _LASTING)
    noise = artifacts.get("noise", {}).get("before", 0)
    if lasting or noise > _LASTING_NOISE or total(artifacts, "after") > _TOLERABLE:
        return DEGRADED
    return IMPROVED if changed else UNCHANGED


def worst_first(reports: list[Record]) -> list[Record]:
    """By verdict; then moved scans, which are the likeliest to mislead; then by what is left."""

    def badness(report: Record) -> tuple[int, bool, float, str]:
        artifacts = report.get("artifacts", {})
        rank = _ORDER.index(report["verdict"])
        return rank, "motion" not in artifacts, -total(artifacts, "after"), report["scan"]

    return sorted(reports, key=badness)
