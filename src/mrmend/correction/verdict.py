"""How bad a scan was, how bad it still is, and the order in which to look at a study's scans.

A severity is what a detector measures, as a share of bright tissue: see docs/correct.md.
"""

import math

from mrmend.core.files import Record

UNCHANGED, IMPROVED, DEGRADED = "unchanged", "improved", "still degraded"
FAILED, OUTDATED, SKIPPED = "failed", "outdated", "skipped"
_ORDER = (DEGRADED, FAILED, OUTDATED, IMPROVED, UNCHANGED, SKIPPED)
_TOLERABLE = 0.02
# No repair brings back what these destroyed, however much better the scan looks.
_LASTING = ("motion", "anisotropy")
_LASTING_NOISE = 0.05  # On simulated scans, removing more leaves an error over the tolerable.


def compared(before: list[Record], after: dict[str, float], repaired: set[str]) -> Record:
    """By artifact, from Mend's findings in a scan, and the severities measured in its result."""
    entries = {name: {"before": 0.0, "after": after[name], "repaired": True} for name in after}
    for finding in before:
        name = finding["name"]
        measured = {"before": finding["severity"], "after": after.get(name, 0.0)}
        details = {k: v for k, v in finding.items() if k not in ("name", "severity", "remaining")}
        entries[name] = measured | {"repaired": name in repaired} | details
    return entries


def total(artifacts: Record, when: str) -> float:
    return math.hypot(*(entry[when] for entry in artifacts.values()))


def of(artifacts: Record, changed: bool) -> str:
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
