"""A paragraph for the methods section of a user's paper, from what was really done."""

from collections import Counter

from mrmend.core.files import Record
from mrmend.correction import verdict

_HOW = {
    "spike": "the stripes of k-space spikes were fitted and removed",
    "zipper": "the planes of a zipper artifact were denoised",
    "ghosting": "periodic ghosts were inverted in k-space",
    "motion": "motion artifacts were reduced",
    "noise": "noise was reduced by a 3D convolutional network",
    "gibbs": "Gibbs ringing was removed by local subvoxel shifts (Kellner et al. 2016)",
    "blur": "a Gaussian blur was inverted",
    "anisotropy": "the planes between thick slices were filled in by a network",
    "bias": "a smooth intensity non-uniformity was divided out",
    "gamma": "a power law on the intensities was inverted",
}
_SHIPPED = {
    "motion": " along the phase-encoding direction, by autofocus and a 3D convolutional network",
    "bias": ", as fitted together with a mixture model of the brain's tissues",
}


def repairs_of(report: Record) -> list[str]:
    return [name for name, entry in report["artifacts"].items() if entry["repaired"]]


def paragraph(reports: list[Record]) -> str:
    """One for each version, weights and options among the results. Empty if there are none."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for report in (report for report in reports if "quality" in report):
        settings = (*report["repairs_allowed"], "and", *report["repairs_forced"])
        key = (report["version"], report["weights"]["sha256"], *settings)
        groups.setdefault(key, []).append(report)
    return "\n".join(map(_of_alike, groups.values()))


def _of_alike(reports: list[Record]) -> str:
    first, count = reports[0], len(reports)
    weights, shipped = first["weights"], first["weights"]["file"] == "shipped"
    source = (
        "the weights that come with it" if shipped else f"'{weights['network']}' weights of our own"
    )
    sentences = [
        f"{_scans(count).capitalize()} {'was' if count == 1 else 'were'} processed with mrmend "
        f"{first['version']}, using {source} (SHA-256 {weights['sha256'][:12]}), "
        "without leaving the acquired voxel grid."
    ]
    done = Counter(name for report in reports for name in repairs_of(report))
    if weights["network"] != "mend":
        sentences.append("The network rebuilt every voxel.")
    else:
        allowed = [name for name in first["repairs_allowed"] if name not in first["repairs_forced"]]
        sentences += [f"The repairs for {_listed(allowed)} were made where needed."] * bool(allowed)
        if forced := first["repairs_forced"]:
            sentences.append(f"Those for {_listed(forced)} were made regardless of detection.")
        sentences += [
            f"In {_scans(done[name])}, {how}{_SHIPPED.get(name, '') * shipped}."
            for name, how in _HOW.items()
            if done[name]
        ]
    if unchanged := sum(not report["changed"] for report in reports):
        sentences.append(f"It left {_scans(unchanged)} unchanged.")
    if moved := sum(bool(verdict.had_motion(report)) for report in reports):
        sentences.append(f"Motion, which no repair fully undoes, was detected in {_scans(moved)}.")
    return " ".join(sentences) + "\n"


def _scans(count: int) -> str:
    return "one scan" if count == 1 else f"{count} scans"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
