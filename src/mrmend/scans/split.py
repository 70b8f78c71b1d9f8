"""Split a cohort by subject: 70% train, 10% validation, 20% test."""

import logging
from collections import Counter
from collections.abc import Iterable

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, read_manifests, write_json
from mrmend.core.hashing import derive_seed
from mrmend.scans.accounts import check_any_usable, count_line

logger = logging.getLogger(__name__)

SIDES = ("train", "validation", "test")


def side_of(subject: str) -> str:
    """A subject's side depends on its name alone: not on the seed, nor on the other subjects."""
    place = _place(subject)
    return "test" if place < 0.2 else "validation" if place < 0.3 else "train"


def split(scans: list[Record]) -> list[Record]:
    """Add `scan` and `split` to each scan. Subjects that share an identical volume become one."""
    person = _people(scans)
    sides = {subject: side_of(subject) for subject in sorted(set(person.values()), key=_place)}
    if len(sides) < len(SIDES):
        raise MrmendError(
            f"Training, validation and testing need 3 subjects, but there are {len(sides)}: "
            f"{', '.join(sides)}. If these are more people, set `sample_sheet` or "
            "`subject_pattern`."
        )
    for side in reversed(SIDES):
        if side not in sides.values():
            largest = Counter(sides.values()).most_common(1)[0][0]
            moved = next(subject for subject in sides if sides[subject] == largest)
            sides[moved] = side
            logger.warning(
                "The %s side was empty, so %s moved there from %s.", side, moved, largest
            )
    rows = [
        {**scan, "subject": person[scan["subject"]], "scan": scan["image_id"]} for scan in scans
    ]
    rows.sort(key=lambda row: (row["subject"], row["scan"]))
    return [{**row, "split": sides[row["subject"]]} for row in rows]


def split_cohort(converted: Iterable[StrPath], download: StrPath, cohort: StrPath) -> None:
    outcomes = read_manifests(converted)
    check_any_usable(outcomes, download)
    logger.info("%s", count_line(outcomes))
    write_json(cohort, split([row for row in outcomes if "path" in row]))


def _place(subject: str) -> float:
    return derive_seed("split", subject) / 2**60


def _people(scans: list[Record]) -> dict[str, str]:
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
                map(find, (owners.setdefault(link, scan["subject"]), scan["subject"]))
            )
            if first != second:
                leader[second] = first
                logger.warning(
                    "%s and %s share %s, so they count as one subject.", first, second, link[0]
                )
    return {subject: find(subject) for subject in leader}
