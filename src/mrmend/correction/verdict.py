"""How bad a scan was, how bad it still is, and the order in which to look at a study's scans.

A severity is the estimated RMS error in the head, as a share of bright tissue.
"""

import math

from mrmend.core.files import Record

UNCHANGED, IMPROVED, DEGRADED, FAILED = "unchanged", "improved", "still degraded", "failed"
_TOLERABLE = 0.02
# No repair brings back what these destroyed, however much better the scan looks.
_LASTING = ("motion", "anisotropy")
_GIVEN = ("name", "severity", "remaining")


def estimated(found: list[Record], repaired: list[Record]) -> Record:
    """By artifact, from Mend's findings. An artifact that was not repaired keeps its severity.

    A detector is easily fooled by its own network's repair. So `after` is not measured again: it is
    the share of the error that this kind of repair is known to leave.
    """
    entries = {f["name"]: _entry(f, f["severity"], False) for f in found}
    return entries | {f["name"]: _entry(f, f["remaining"], True) for f in repaired}


def remeasured(before: list[Record], after: list[Record]) -> Record:
    """By artifact, from Mend's findings in another network's input and output."""
    left = {finding["name"]: finding["severity"] for finding in after}
    entries = {f["name"]: _entry(f | {"severity": 0.0}, f["severity"], True) for f in after}
    for finding in before:
        least = finding["remaining"] if finding["name"] in _LASTING else 0.0
        entries[finding["name"]] = _entry(finding, max(least, left.get(finding["name"], 0)), True)
    return entries


def _entry(finding: Record, after: float, repaired: bool) -> Record:
    parameters = {key: value for key, value in finding.items() if key not in _GIVEN}
    return {"before": finding["severity"], "after": after, "repaired": repaired, **parameters}


def total(artifacts: Record, when: str) -> float:
    return math.hypot(*(entry[when] for entry in artifacts.values()))


def of(artifacts: Record, changed: bool) -> str:
    if total(artifacts, "after") > _TOLERABLE or any(name in artifacts for name in _LASTING):
        return DEGRADED
    return IMPROVED if changed else UNCHANGED


def worst_first(reports: list[Record]) -> list[Record]:
    """By verdict; then moved scans, which are the likeliest to mislead; then by what is left."""

    def badness(report: Record) -> tuple[int, bool, float, str]:
        artifacts = report.get("artifacts", {})
        rank = (DEGRADED, FAILED, IMPROVED, UNCHANGED).index(report["verdict"])
        return rank, "motion" not in artifacts, -total(artifacts, "after"), report["scan"]

    return sorted(reports, key=badness)
