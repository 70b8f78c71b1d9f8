"""Subjects as the user states them: by a sample sheet, a pattern, or an earlier conversion."""

import logging
import unicodedata
from collections import defaultdict
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.hashing import slug
from mrmend.scans.formats import stem
from mrmend.scans.identity import compile_subject_pattern, subject_by_pattern
from mrmend.scans.inventory import Image
from mrmend.scans.listing import File
from mrmend.scans.sheets import Columns, Row, decode, find_rows, read_rows

logger = logging.getLogger(__name__)

_SHEET: Columns = {
    "scan": (
        "path",
        "file",
        "filename",
        "filepath",
        "source",
        "scan",
        "imageid",
        "image",
        "folder",
    ),
    "subject": ("subject", "subjectid", "participant", "participantid"),
}
_KEPT_FACTS = ("field_strength", "processing", "quality", "visit", "group", "sex", "age")
_CONVERTED: Columns = {
    column: (column.replace("_", ""),)
    for column in ("subject", "image_id", "path", "description", "series_id", *_KEPT_FACTS)
}


def apply_pattern(images: list[Image], pattern: str) -> None:
    compiled, matched = compile_subject_pattern(pattern), False
    for image in images:
        if subject := subject_by_pattern(compiled, image.source):
            image.subject, image.subject_is_certain, matched = subject, True, True
        elif not image.reason:
            logger.warning(
                "`subject_pattern` does not match %s: guessing its subject", image.source
            )
    if images and not matched:
        raise MrmendError(
            f"`subject_pattern` matches no scan's path, such as '{images[0].source}'."
        )


def apply_sample_sheet(images: list[Image], sheet: Path, download: Path) -> None:
    """Each row names a scan by its path, the end of its path or its image id, and its subject."""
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
    for row in read_rows(sheet, _SHEET, ["scan", "subject"]):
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
            image.subject, image.subject_is_certain = row["subject"], True
    unlisted = [image for image in images if image.source not in stated and not image.reason]
    if unmatched and unlisted:  # Probably a misspelt name, which could split a person in two.
        raise unmatched[0].error(
            f"there is no scan '{unmatched[0]['scan']}', while {len(unlisted)} scans have no row, "
            f"such as '{unlisted[0].source}'. Correct the row, or remove it."
        )
    if unmatched:
        logger.warning("%d rows of %s name no scan in the download", len(unmatched), sheet.name)


def apply_earlier_conversion(images: list[Image], files: list[File]) -> None:
    """In a folder that `mrmend convert` wrote, `scans.tsv` says what each file is."""
    for table in (file for file in files if file.name == "scans.tsv" and not file.member):
        text = decode(Path(table.path).read_bytes())
        rows = find_rows(text, table.source, _CONVERTED, ["subject", "image_id", "path"]) or []
        prefix = f"{table.folder}/".lstrip("/")
        listed = {prefix + row["path"]: row for row in rows}
        for image in images if rows else []:
            if row := listed.pop(image.source, None):
                image.layout, image.subject_is_certain = "converted", True
                image.subject, image.image_id = row["subject"].lstrip("'"), slug(row["image_id"])
                image.description, image.series_id = row["description"], row["series_id"]
                image.facts |= {key: row[key] for key in _KEPT_FACTS if row[key]}
            elif image.source.startswith(f"{prefix}nifti/"):
                image.reason = "it is not in the scans.tsv of its converted folder"
        images += [
            Image(source, [], reason="it is in scans.tsv, but the file is missing")
            for source in listed
        ]


def _comparable(path: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(path.split())).replace("\\", "/")
    return stem(text.removeprefix("./").rstrip("/")).casefold()
