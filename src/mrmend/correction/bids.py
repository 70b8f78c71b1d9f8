"""Choose a BIDS dataset's anatomical images, and describe the results as BIDS derivatives."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from mrmend import __version__
from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record, read_json, write_bytes, write_json
from mrmend.core.inputs import File
from mrmend.scans.formats import stem

DESCRIPTION = "dataset_description.json"
_ANATOMY = re.compile(r"sub-[^/]+/(ses-[^/]+/)?anat")
_ABOVE_ANATOMY = re.compile(r"sub-[^/]+(/ses-[^/]+)?(/anat)?")
_IMAGE = re.compile(r"_(?P<suffix>[A-Za-z0-9]+)\.[^/_]+$")
_NOT_MAGNITUDE = re.compile(r"_part-(phase|real|imag)_")
_IGNORED = (b"review*.html", b"review*.tsv", b"methods*.txt", b"ratings.tsv")


def is_dataset(files: list[File]) -> bool:
    """Whether there are a description and subjects at the top of the listing."""
    described = any(file.source == DESCRIPTION for file in files)
    return described and any(file.source.startswith("sub-") for file in files)


def suffix_of(source: str) -> str:
    """Such as `T1w`; empty for a name that has none."""
    return match["suffix"] if (match := _IMAGE.search(source)) else ""


def may_hold_anatomy(source: str) -> bool:
    """Whether the path is that of a subject's, a session's or an `anat` folder."""
    return bool(_ABOVE_ANATOMY.fullmatch(source))


def why_left(file: File) -> str:
    """Why an image is not one to repair; empty if it is."""
    if not _ANATOMY.fullmatch(file.folder):
        return "it is not in a subject's anat folder"
    return "it is not a magnitude image" if _NOT_MAGNITUDE.search(file.name) else ""


def derived_name(file: File) -> str:
    """`desc` is the last entity, and there can be only one."""
    entities, _, suffix = stem(file.name).rpartition("_")
    entities, _, earlier = entities.partition("_desc-")
    return f"{file.folder}/{entities}_desc-{earlier}mrmend_{suffix}.nii.gz"


def of_participants(scans: list[str], labels: list[str]) -> set[str]:
    """The scans of these participants, whose labels may begin with `sub-`."""
    present = sorted({scan.partition("/")[0].removeprefix("sub-") for scan in scans})
    wanted = [label.removeprefix("sub-") for label in labels]
    for label in set(wanted) - set(present):
        raise unknown_choice("participant", label, present)
    return {scan for scan in scans if scan.partition("/")[0].removeprefix("sub-") in wanted}


def describe(source: Path, output: Path) -> None:
    """Write the dataset's description and `.bidsignore`, and keep what a user has added to them."""
    path, ours = output / DESCRIPTION, {"Name": "mrmend", "Version": __version__}
    description = {
        "Name": "mrmend: scans with their artifacts repaired",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    }
    try:
        earlier: Record = dict(read_json(path)) if path.exists() else {"GeneratedBy": [ours]}
        first, *others = earlier["GeneratedBy"]
        links, is_ours = dict(earlier.get("DatasetLinks", {})), first["Name"] == "mrmend"
    except ValueError, TypeError, KeyError:
        is_ours = False
    if not is_ours:
        raise MrmendError(f"'{output}' is another BIDS dataset. Choose a folder of its own.")
    if not re.match(r"(?!file:)\w+:", str(links.get("raw"))):  # A user may have given a DOI.
        links["raw"] = _link(source, output)
    made = {"GeneratedBy": [first | ours, *others], "DatasetLinks": links}
    write_json(path, description | earlier | made)
    ignore = output / ".bidsignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    write_bytes(ignore, b"".join(line + b"\n" for line in dict.fromkeys([*lines, *_IGNORED])))


def _link(source: Path, output: Path) -> str:
    """A relative path; or, where that would spell out the folders of a machine, the name alone."""
    relative = Path(os.path.relpath(source.resolve(), output.resolve()))
    named = [part for part in relative.parts if part != ".."]
    return quote(os.fsencode(relative if len(named) <= 2 else relative.name))
