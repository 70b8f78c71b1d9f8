"""Split a cohort by subject: 70% train, 10% validation, 20% test."""

import logging
from collections import Counter
from collections.abc import Iterable

from mrmend.cohorts.folds import in_fold, sides_in_folds, sides_of
from mrmend.cohorts.outcomes import check_any_usable, count_line
from mrmend.cohorts.visits import check_visits
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, read_json, read_manifests, write_json
from mrmend.core.hashing import derive_seed

logger = logging.getLogger(__name__)

SIDES = ("train", "validation", "test")


def side_of(subject: str) -> str:
    """A subject's side depends on its name alone: not on the seed, nor on the other subjects."""
    place = _place(subject)
    return "test" if place < 0.2 else "validation" if place < 0.3 else "train"


def split(scans: list[Record], folds: int = 1) -> list[Record]:
    """Add `scan` and `split` to each scan. Subjects that share an identical volume become one.

    A scan that already has a `split` keeps it, and so does the rest of its subject. With several
    `folds`, each also gets its `sides`, and its `split` is the first of them.
    """
    # A salted pseudonym must decide nothing, so its first volume stands in for it.
    names = {scan["subject"]: scan["subject"] for scan in scans}
    hashed = {subject: side_of(subject) for subject in names}
    for scan in sorted(scans, key=lambda scan: scan["checksum"], reverse=True):
        if scan.get("hashed_split"):
            names[scan["subject"]] = f"dicom-{scan['checksum']}-{scan['image_id']}"
            hashed[scan["subject"]] = scan["hashed_split"]
    person = _people(scans, names)
    stated = _stated(scans, person)
    order = sorted(set(person.values()), key=lambda subject: _place(names[subject]))
    sides = {subject: stated.get(subject, hashed[subject]) for subject in order}
    if len(sides) < len(SIDES):
        raise MrmendError(
            f"Training, validation and testing need 3 subjects, but there are {len(sides)}: "
            f"{', '.join(sides)}. If these are more people, set `sample_sheet` or "
            "`subject_pattern`."
        )
    rows = [
        {**scan, "subject": person[scan["subject"]], "scan": scan["image_id"]} for scan in scans
    ]
    rows.sort(key=lambda row: (row["subject"], row["scan"]))
    if folds > 1:
        if stated:
            raise MrmendError(
                "`folds` cannot follow a `split` column. Remove it, or set `sheet_split: false`."
            )
        folded = sides_in_folds({subject: _place(names[subject]) for subject in order}, folds)
        return in_fold([row | {"sides": folded[row["subject"]]} for row in rows], 0)
    for side in reversed(SIDES):
        if side not in sides.values():
            _fill(side, sides, stated)
    return [{**row, "split": sides[row["subject"]]} for row in rows]


def split_cohort(
    converted: Iterable[StrPath], download: StrPath, stored: bool, folds: int, cohort: StrPath
) -> None:
    """A cohort is `stored` if 0.3.0 or earlier split it."""
    write_json(cohort, split(_usable(converted, download, stored), folds))


def admit_cohort(
    converted: Iterable[StrPath], download: StrPath, study: StrPath, same: bool, cohort: StrPath
) -> None:
    """Make test scans of all of another cohort, but for the people whom the `study` trains on.

    Names tell who those are only if both cohorts come from the `same` folder.
    """
    scans = _usable(converted, download, False)
    person = _people(scans, {scan["subject"]: scan["subject"] for scan in scans})
    rows = [
        scan | {"subject": person[scan["subject"]], "scan": scan["image_id"], "split": "test"}
        for scan in scans
    ]
    if not (rows := strangers(rows, read_json(study), same)):
        raise MrmendError(f"The study trains on every subject of the test set '{download}'.")
    write_json(cohort, sorted(rows, key=lambda row: (row["subject"], row["scan"])))


def strangers(scans: list[Record], study: list[Record], by_name: bool = False) -> list[Record]:
    """The scans of people who have no volume among the `study`'s training and validation scans."""
    keys = ("checksum", "subject") if by_name else ("checksum",)
    used = [scan for scan in study if set(sides_of(scan)) != {"test"}]
    marks = {(key, scan[key]) for scan in used for key in keys}
    known = {scan["subject"] for scan in scans for key in keys if (key, scan[key]) in marks}
    if known:
        logger.warning(
            "Left out of a test set, since the study trains on them: %s.", ", ".join(sorted(known))
        )
    return [scan for scan in scans if scan["subject"] not in known]


def _usable(converted: Iterable[StrPath], download: StrPath, stored: bool) -> list[Record]:
    outcomes = read_manifests(converted)
    check_any_usable(outcomes, download)
    logger.info("%s", count_line(outcomes))
    scans = [row for row in outcomes if "path" in row]
    check_visits(scans, stored)
    return scans


def _stated(scans: list[Record], person: dict[str, str]) -> dict[str, str]:
    stated: dict[str, str] = {}
    for scan in scans:
        subject, side = person[scan["subject"]], scan.get("split")
        if side and stated.setdefault(subject, side) != side:
            raise MrmendError(
                f"The `split` column puts {subject} in {stated[subject]}, but {scan['source']}, "
                f"which is of the same person, in {side}."
            )
    return stated


def _fill(side: str, sides: dict[str, str], stated: dict[str, str]) -> None:
    """Move one subject from the largest side. Of stated sides, only training gives any up."""
    sizes = Counter(sides.values())
    donors = [name for name, size in sizes.most_common() if size > 1]
    moved = [s for donor in donors for s in sides if sides[s] == donor and s not in stated][:1]
    if not moved and side == "validation" and "train" in donors:
        moved = [s for s in sides if sides[s] == "train"][: max(1, round(sizes["train"] / 8))]
    if not moved:
        raise MrmendError(f"The `split` column leaves no subject for the {side} side.")
    logger.warning(
        "The %s side was empty, so %s moved there from %s.", side, ", ".join(moved), sides[moved[0]]
    )
    sides |= dict.fromkeys(moved, side)


def _place(subject: str) -> float:
    return derive_seed("split", subject) / 2**60


def _people(scans: list[Record], names: dict[str, str]) -> dict[str, str]:
    """For each subject, the first name among those linked to it by a volume, or but for case."""
    leader = {scan["subject"]: scan["subject"] for scan in scans}

    def find(subject: str) -> str:
        while leader[subject] != subject:
            subject = leader[subject]
        return subject

    owners: dict[tuple[str, str], str] = {}
    for scan in scans:
        for link in (
            ("an identical volume", scan["checksum"]),
            ("a name", scan["subject"].casefold()),
        ):
            first, second = sorted(
                map(find, (owners.setdefault(link, scan["subject"]), scan["subject"])),
                key=names.__getitem__,
            )
            if first != second:
                leader[second] = first
                logger.warning(
                    "%s and %s share %s, so they count as one subject.", first, second, link[0]
                )
    return {subject: find(subject) for subject in leader}
