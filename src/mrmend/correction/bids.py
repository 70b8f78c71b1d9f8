"""Choose a BIDS dataset's anatomical images, and describe the results as BIDS derivatives."""

import re
from pathlib import Path

from mrmend import __version__
from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record, read_json, write_json, write_text
from mrmend.scans.formats import stem
from mrmend.scans.listing import File

DESCRIPTION = "dataset_description.json"
_IMAGE = re.compile(r"sub-[^/]+/(ses-[^/]+/)?anat/sub-[^/]+_(?P<suffix>\w+)\.nii(\.gz)?")
_NOT_MAGNITUDE = re.compile(r"_part-(phase|real|imag)_")


def is_dataset(files: list[File]) -> bool:
    described = any(file.source == DESCRIPTION for file in files)
    return described and any(file.source.startswith("sub-") for file in files)


def anatomical(files: list[File], suffixes: list[str]) -> list[File]:
    return [
        file
        for file in files
        if (match := _IMAGE.fullmatch(file.source))
        and match["suffix"] in suffixes
        and not _NOT_MAGNITUDE.search(file.name)
    ]


def derived_name(file: File) -> str:
    """`desc` is the last entity, and there can be only one."""
    entities, _, suffix = stem(file.name).rpartition("_")
    entities, _, earlier = entities.partition("_desc-")
    return f"{file.folder}/{entities}_desc-{earlier}mrmend_{suffix}.nii.gz"


def of_participants(scans: list[str], labels: list[str]) -> set[str]:
    present = sorted({scan.partition("/")[0].removeprefix("sub-") for scan in scans})
    wanted = [label.removeprefix("sub-") for label in labels]
    for label in set(wanted) - set(present):
        raise unknown_choice("participant", label, present)
    return {scan for scan in scans if scan.partition("/")[0].removeprefix("sub-") in wanted}


def describe(source: Path, output: Path) -> None:
    if (output / DESCRIPTION).exists():
        makers = _metadata(output / DESCRIPTION).get("GeneratedBy") or [{}]
        if makers[0].get("Name") != "mrmend":
            raise MrmendError(f"'{output}' is another BIDS dataset. Choose a folder of its own.")
    description = {
        "Name": "mrmend: scans with their artifacts repaired",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "mrmend", "Version": __version__}],
        "DatasetLinks": {"raw": source.resolve().as_uri()},
    }
    write_json(output / DESCRIPTION, description)
    write_text(output / ".bidsignore", "review.html\nreview.tsv\n")


def sidecar_fields(source: Path, scan: str) -> Record:
    """The raw image's metadata, with what it inherits, and the fields that derivatives need."""
    parts = set(stem(Path(scan).name).split("_"))
    fields: Record = {}
    for folder in reversed(Path(scan).parents):
        for path in sorted((source / folder).glob(f"*{stem(scan).rpartition('_')[2]}.json")):
            if set(path.stem.split("_")) <= parts:
                fields |= _metadata(path)
    return {"SkullStripped": False, **fields, "Sources": [f"bids:raw:{scan}"]}


def _metadata(path: Path) -> Record:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise MrmendError(f"'{path}' is not a JSON object: {error}") from error
