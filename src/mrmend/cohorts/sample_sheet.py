"""Subjects as the user states them: by a sample sheet, a pattern, or an earlier conversion."""

import logging
import unicodedata
from collections import defaultdict
from pathlib import Path

from mrmend.cohorts.inventory import Image
from mrmend.cohorts.outcomes import SCAN_COLUMNS
from mrmend.cohorts.spreadsheets import Columns, Row, decode, find_rows, read_rows
from mrmend.cohorts.subjects import (
    compile_subject_pattern,
    guess_subject,
    known_subject,
    subject_by_pattern,
)
from mrmend.core.errors import MrmendError
from mrmend.core.hashing import slug
from mrmend.core.inputs import File
from mrmend.scans.formats import stem

logger = logging.getLogger(__name__)

_FILE_HEADINGS = ("path", "file", "filename", "filepath")
_SHEET: Columns = {
    "scan": (*_FILE_HEADINGS, "source", "scan", "imageid", "image", "folder"),
    "subject": ("subject", "subjectid", "participant", "participantid"),
    "split": ("split",),
}
_SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("", "n/a", "na"), ""),
}
_KEPT_FACTS = ("field_strength", "processing", "quality", "visit", "group", "sex", "age")
_CONVERTED: Columns = {column: (column.replace("_", ""),) for column in SCAN_COLUMNS}


def apply_pattern(images: list[Image], pattern: str) -> None:
    """Give each image whose path matches `subject_pattern` the subject that it captures."""
    compiled, matched = compile_subject_pattern(pattern), False
    for image in images:
        if subject := subject_by_pattern(compiled, image.source):
            image.subject, image.subject_from, matched = subject, "pattern", True
        elif not image.reason:
            logger.warning(
                "`subject_pattern` does not match %s: guessing its subject", image.source
            )
    if images and not matched:
        raise MrmendError(
            f"`subject_pattern` matches no scan's path, such as '{images[0].source}'."
        )


def apply_sample_sheet(images: list[Image], sheet: Path, download: Path, split: bool) -> None:
    """Each row names a scan by its path, the end of its path or its image id, and its subject.

    With `split`, it may also give the subject's side.
    """
    by_name = defaultdict(list)
    for image in images:
        parts = _comparable(image.source).split("/")
        names = {"/".join(parts[start:]) for start in range(len(parts))}
        for name in names | {
            _comparable(image.image_id),
            _comparable(f"{download}/{image.source}"),
        }:
            by_name[name].append(image)
    stated: dict[str, str] = {}
    unmatched: list[Row] = []
    rows = read_rows(sheet, _SHEET, ["scan", "subject"])
    if not split and any(row["split"] for row in rows):
        logger.warning(
            "This study keeps its split, and does not follow the `split` column of %s. To follow "
            "it, and train again, add --config sheet_split=true.",
            sheet.name,
        )
    sides = _sides(rows) if split else {}
    for row in rows:
        name = _comparable(row["scan"])
        found = by_name.get(name, [])
        found = [image for image in found if _comparable(image.source) == name] or found
        if not found:
            unmatched.append(row)
        elif len({stem(image.source) for image in found}) > 1 and found[0].layout != "adni":
            raise row.error(f"'{row['scan']}' fits {len(found)} scans. Give more of its path.")
        for image in found:
            if not row["subject"]:
                raise row.error(f"'{row['scan']}' has no subject.")
            if stated.setdefault(image.source, row["subject"]) != row["subject"]:
                raise row.error(
                    f"'{row['scan']}' already has the subject '{stated[image.source]}'."
                )
            image.subject, image.subject_from = row["subject"], "sheet"
            if side := sides.get(row["subject"].casefold()):
                image.facts["split"] = side
    unlisted = [image for image in images if image.source not in stated and not image.reason]
    if unmatched and unlisted:  # Probably a misspelt name, which could split a person in two.
        raise unmatched[0].error(
            f"there is no scan '{unmatched[0]['scan']}', while {len(unlisted)} scans have no row, "
            f"such as '{unlisted[0].source}'. Correct the row, or remove it."
        )
    if unmatched:
        logger.warning("%d rows of %s name no scan in the download", len(unmatched), sheet.name)


def _sides(rows: list[Row]) -> dict[str, str]:
    sides: dict[str, str] = {}
    for row in rows:
        subject = row["subject"].casefold()
        if subject and (side := _side(row)) and sides.setdefault(subject, side) != side:
            raise row.error(
                f"the subject '{row['subject']}' is already in {sides[subject]}, and one person "
                "cannot be on two sides of the split."
            )
    return sides


def _side(row: Row, column: str = "split") -> str:
    if row[column].lower() not in _SIDES:
        raise row.error(f"the split '{row[column]}' should be train, validation, test or empty.")
    return _SIDES[row[column].lower()]


def apply_earlier_conversion(images: list[Image], files: list[File]) -> None:
    """In a folder that `mrmend convert` wrote, `scans.tsv` says what each file is."""
    for table in (file for file in files if file.name == "scans.tsv" and not file.member):
        if table.problem:  # Going on without it could put one person on both sides.
            raise MrmendError(f"Cannot use {table.source}: {table.problem}.")
        text = decode(Path(table.path).read_bytes())
        rows = find_rows(text, table.source, _CONVERTED, ["subject", "image_id", "path"]) or []
        prefix = f"{table.folder}/".lstrip("/")
        listed = {prefix + row["path"]: row for row in rows}
        for image in images if rows else []:
            if row := listed.pop(image.source, None):
                _adopt(image, row)
            elif image.source.startswith(f"{prefix}nifti/"):
                image.reason = "it is not in the scans.tsv of its converted folder"
        images += [
            Image(source, [], reason="it is in scans.tsv, but the file is missing")
            for source in listed
        ]


def _adopt(image: Image, row: Row) -> None:
    image.layout, image.image_id = "converted", slug(row["image_id"])
    image.subject, image.description = row["subject"].lstrip("'"), row["description"]
    image.series_id, source = row["series_id"], stem(row["source"].lstrip("'"))
    image.facts |= {key: row[key] for key in _KEPT_FACTS if row[key]}
    image.facts |= {key: _side(row, key) for key in ("split", "hashed_split") if _side(row, key)}
    guessed = row["subject_from"] in ("", "name") and not known_subject(source)
    guessed = guessed and image.subject == guess_subject(source)
    image.subject_from, image.guess = ("name", image.subject) if guessed else ("scans.tsv", "")


def _comparable(path: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(path.split())).replace("\\", "/")
    return stem(text.removeprefix("./").rstrip("/")).casefold()
