"""From a download and the user's settings to the acquisitions that are to be converted."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from mrmend.cohorts.adni_tables import IMAGE_ID_HEADINGS, apply_adni_tables, tesla
from mrmend.cohorts.inventory import Image, take_inventory
from mrmend.cohorts.sample_sheet import apply_earlier_conversion, apply_pattern, apply_sample_sheet
from mrmend.cohorts.selection import Selection, id_key, select
from mrmend.cohorts.spreadsheets import read_rows
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.hashing import shard_of
from mrmend.core.inputs import File
from mrmend.scans.formats import TABLE_SUFFIX
from mrmend.scans.listing import list_files
from mrmend.scans.reader import is_slice
from mrmend.scans.sidecars import Sidecars, acquisition_facts, read_sidecars

logger = logging.getLogger(__name__)


@dataclass
class Plan:
    """Each acquisition lists its images from the most processed down. The first usable is kept."""

    selection: Selection
    acquisitions: list[list[Image]]
    skipped: list[Record]

    @classmethod
    def read(cls, path: StrPath) -> Plan:
        plan = read_json(path)
        groups = [list(map(Image.from_record, group)) for group in plan["acquisitions"]]
        return cls(Selection(**plan["selection"]), groups, plan["skipped"])


def plan_conversion(download: Path, settings: Record, ignore: Iterable[Path] = ()) -> Plan:
    """`settings` has the config's keys that choose the scans and tell their subjects."""
    files = list_files(download, ignore)
    images = take_inventory(files, download, is_slice)
    apply_earlier_conversion(images, files)
    apply_adni_tables(images, files)
    include = _image_ids(settings["include"]) if settings["include"] else None
    exclude = _image_ids(settings["exclude"])
    selection = Selection(settings["patterns"], include, exclude, settings["contrast"])
    acquisitions = select(images, selection)
    _apply_sidecars([image for image in images if not (image.reason or image.dicom)], files)
    if settings["subject_pattern"]:
        apply_pattern(images, settings["subject_pattern"])
    if settings["sample_sheet"]:
        sheet = Path(settings["sample_sheet"])
        apply_sample_sheet(images, sheet, download.absolute(), settings["sheet_split"])
    present = {id_key(image.image_id) for image in images}
    for key, ids in (("include", include or []), ("exclude", selection.exclude)):
        if absent := [image_id for image_id in ids if id_key(image_id) not in present]:
            logger.warning("%d ids in `%s` name no file, such as %s", len(absent), key, absent[0])
    skipped = [{"source": image.source, "reason": image.reason} for image in images if image.reason]
    return Plan(selection, acquisitions, skipped)


def plan_shards(
    download: StrPath, settings: Record, ignore: Iterable[StrPath], outputs: Sequence[StrPath]
) -> None:
    """Write the plan in as many parts as there are `outputs`, by a hash of the subject."""
    plan = plan_conversion(Path(download), settings, map(Path, ignore))
    parts = [Plan(plan.selection, [], plan.skipped if not i else []) for i in range(len(outputs))]
    for group in plan.acquisitions:
        parts[shard_of(group[0].subject, len(parts))].acquisitions.append(group)
    for part, output in zip(parts, outputs, strict=True):
        write_json(output, asdict(part))


def _image_ids(entries: list[str]) -> list[str]:
    """Each entry is an id, or a table with a column of them, as ADNI's standardised sets are."""
    ids = []
    for entry in entries:
        if not TABLE_SUFFIX.search(entry):
            ids.append(entry)
            continue
        rows = read_rows(Path(entry), {"id": IMAGE_ID_HEADINGS}, ["id"])
        listed = [r for r in rows if r["id"]]
        if not listed:
            raise MrmendError(f"'{entry}' lists no image ids.")
        ids += [
            r["id"] if r["id"][:1].isalpha() or "_" in r["id"] else str(r.number("id"))
            for r in listed
        ]
    return ids


def _apply_sidecars(images: list[Image], files: list[File]) -> None:
    sidecars = Sidecars(files)
    for image in images:
        try:
            image.acquisition = acquisition_facts(read_sidecars(sidecars.of(image.files[0])))
        except (UnusableScanError, OSError) as error:
            logger.warning("%s goes without the facts of its acquisition: %s", image.source, error)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            image.facts["field_strength"] = tesla(float(image.acquisition["MagneticFieldStrength"]))
