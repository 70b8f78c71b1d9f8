"""What a repair has left of a scan, and the order in which to look at a study's results."""

from mrmend.core.files import Record
from mrmend.quality import reasons

UNCHANGED, IMPROVED, DEGRADED = "unchanged", "improved", "still degraded"
FAILED, OUTDATED, SKIPPED = "failed", "outdated", "skipped"
ORDER = (DEGRADED, FAILED, OUTDATED, IMPROVED, UNCHANGED, SKIPPED)
# No repair brings back all that these destroyed, however much better the scan looks.
_LASTING, _LASTING_IF_BAD = ("motion", "anisotropy"), ("noise",)


def of(report: Record) -> str:
    """The verdict, from what `mrmend check` measures before and after."""
    before, after = report["quality"]["before"], report["quality"]["after"]
    lasting = set(reasons.flagged(before)) & set(_LASTING)
    severe = reasons.verdict({name: before[name] for name in _LASTING_IF_BAD}) == reasons.BAD
    if lasting or severe or reasons.flagged(after):
        return DEGRADED
    return IMPROVED if report["changed"] else UNCHANGED


def had_motion(report: Record) -> float | None:
    """The scan's motion before its repair, if that was enough to be flagged."""
    before = report.get("quality", {}).get("before", {})
    return before["motion"] if "motion" in reasons.flagged(before) else None


def worst_first(reports: list[Record]) -> list[Record]:
    """By verdict; then moved scans, which are the likeliest to mislead; then by what is left."""

    def badness(report: Record) -> tuple[int, float, float, str]:
        left = reasons.badness(report.get("quality", {}).get("after", {}))
        return ORDER.index(report["verdict"]), -(had_motion(report) or 0), -left, report["scan"]

    return sorted(reports, key=badness)
