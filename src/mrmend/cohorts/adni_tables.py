"""ADNI's optional tables: the collection CSV, and the three kinds of quality table."""

import logging
import re
from collections import defaultdict

from mrmend.cohorts.inventory import Image
from mrmend.cohorts.spreadsheets import MAX_TABLE_BYTES, Columns, Row, decode, find_rows
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.inputs import File, opened
from mrmend.scans.formats import TABLE_SUFFIX

logger = logging.getLogger(__name__)

IMAGE_ID_HEADINGS = ("imagedataid", "imageid", "imageuid", "loniimage")
_QUALITY_NAME = re.compile(r"MAYOADIRL_MRI_IMAGEQC|MRIQUALITY|MRIQC(?![A-Za-z])")
_GRADES: Columns = {
    "image": IMAGE_ID_HEADINGS,
    "grade": ("seriesquality", "seriesqc"),
    "field_strength": ("fieldstrength", "magneticfieldstrength"),
}
_PASSES: Columns = {"series": ("loniuid",), "pass": ("pass",)}
_COLLECTION: Columns = {
    "image": IMAGE_ID_HEADINGS,
    "subject": ("subject", "subjectid"),
    "group": ("group", "researchgroup"),
    "sex": ("sex",),
    "age": ("age",),
    "visit": ("visit",),
    "field_strength": ("fieldstrength", "imagingprotocol"),
}
_WORDS = dict.fromkeys(("TRUE", "YES", "PASS"), "pass")
_WORDS |= dict.fromkeys(("FALSE", "NO", "FAIL"), "fail")


def apply_adni_tables(images: list[Image], files: list[File]) -> None:
    """Add what the tables in the download say to each ADNI image's `facts`."""
    by_id = defaultdict(list)
    for image in images:
        if image.layout == "adni":
            for key in {image.image_id, image.series_id}:
                by_id[key].append(image)
    if not by_id:
        return
    for file in files:
        if TABLE_SUFFIX.search(file.name):
            _apply(file, by_id)


def _apply(file: File, by_id: dict[str, list[Image]]) -> None:
    about_quality = _QUALITY_NAME.search(file.name.upper())
    try:
        if file.problem or file.size > MAX_TABLE_BYTES:
            raise UnusableScanError(file.problem or f"it is over {MAX_TABLE_BYTES:,} bytes")
        with opened(file) as stream:
            text = decode(stream.read())
    except UnusableScanError as error:
        if about_quality:
            raise MrmendError(f"Cannot read the quality table {file.source}: {error}.") from error
        logger.warning("Ignoring the table %s: %s", file.source, error)
        return

    def images_of(row: Row, column: str, prefix: str) -> list[Image]:
        return by_id.get(f"{prefix}{row.number(column, prefix)}", [])

    if (rows := find_rows(text, file.source, _GRADES, ["image", "grade"])) is not None:
        for row in rows:
            for image in images_of(row, "image", "I"):
                _rate(image, _grade(row), file.name)
                image.facts |= _field_strength(row)
    elif (rows := find_rows(text, file.source, _PASSES, ["series", "pass"])) is not None:
        for row in rows:
            for image in images_of(row, "series", "S"):
                _rate(image, _verdict(row), file.name)
    elif about_quality:  # Going on without it would let failed scans in.
        raise MrmendError(
            f"{file.source} is named as a quality table, but has no columns `loni_image` and "
            "`series_quality`, `LONIImage` and `SeriesQC`, or `LONIUID` and `PASS`."
        )
    elif (rows := find_rows(text, file.source, _COLLECTION, ["image", "subject"])) is not None:
        for row in rows:
            if re.search(r"\d", row["image"]) and "_" not in row["image"]:  # Not a sample sheet's.
                for image in images_of(row, "image", "I"):
                    image.facts |= _collection_facts(row)
    if rows is not None:
        logger.info("Read %d rows of %s", len(rows), file.source)


def _grade(row: Row) -> str:
    grade = row.number("grade")
    if grade is not None and grade > 4:
        raise row.error(f"the grade {grade} is not 1, 2 or 3 (pass), 4 (fail) or -1 (unrated).")
    return "unrated" if grade is None or grade < 1 else "fail" if grade == 4 else "pass"


def _verdict(row: Row) -> str:
    return _WORDS.get(row["pass"].upper()) or {1: "pass", 0: "fail", None: "unrated"}.get(
        row.number("pass"), "unrated"
    )


def _rate(image: Image, status: str, table: str) -> None:
    """One failure outweighs any passes."""
    if status != "unrated" and image.facts.get("quality") != "fail":
        image.facts |= {"quality": status, "quality_table": table}


def _collection_facts(row: Row) -> dict[str, str | float]:
    facts: dict[str, str | float] = {key: row[key] for key in ("group", "sex", "visit") if row[key]}
    if re.fullmatch(r"\d+([.,]\d+)?", row["age"]):
        facts["age"] = float(row["age"].replace(",", "."))
    return facts | _field_strength(row)


def _field_strength(row: Row) -> dict[str, float]:
    match = re.search(r"(?:^|Field Strength=)(\d+(?:[.,]\d+)?)", row["field_strength"])
    return {"field_strength": tesla(float(match[1].replace(",", ".")))} if match else {}


def tesla(strength: float) -> float:
    """A field strength to the nearest half tesla: headers say 2.89 T, or 15000 gauss."""
    strength = strength / 10_000 if strength > 100 else strength
    return round(2 * strength) / 2 if strength >= 1 else strength
