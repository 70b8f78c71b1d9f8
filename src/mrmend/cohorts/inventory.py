"""Group a download's files into images, and read what their paths say about them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrmend.cohorts.subjects import ADNI_SUBJECT, guess_subject, known_subject
from mrmend.core.files import Record
from mrmend.core.hashing import digest, slug
from mrmend.core.inputs import File
from mrmend.scans import formats

_ADNI_FOLDER = re.compile(
    rf"(?:^|/)(?P<subject>{ADNI_SUBJECT})/(?P<description>[^/]+)/(?P<acquired>[^/]+)"
    r"/(?:(?P<image_id>I\d+)|(?P<series_id>S\d+))$"
)
_ADNI_NAME = re.compile(
    rf"ADNI_(?P<subject>{ADNI_SUBJECT})_[A-Z]{{2}}_(?P<description>.+?)(?:_+(?i:br)(?:_raw)?_\d+.*)?"
    r"_(?P<series_id>S\d+)_(?P<image_id>I\d+)"
)
_BIDS_FOLDER = re.compile(
    r"(?:^|/)sub-[^/]+/(?:ses-[^/]+/)?(?:anat|func|dwi|fmap|perf|pet|mrs|meg|eeg|ieeg|micr)$"
)
_A_SERIES = 8  # Files.


@dataclass
class Image:
    """One input: a volume, or a folder's DICOM files. With a `reason`, it is skipped.

    `layout` is `adni`, `bids`, `plain`, or `converted` for an earlier output of `mrmend convert`.
    `subject_from` says what gave its subject; if that is its `name`, the subject is only `guess`.
    `facts` are further columns of `scans.tsv`, and `acquisition` is from its sidecars.
    """

    source: str
    files: list[File]
    dicom: bool = False
    layout: str = "plain"
    image_id: str = ""
    subject: str = ""
    subject_from: str = "name"
    guess: str = ""
    description: str = ""
    series_id: str = ""
    acquired: str = ""
    reason: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    acquisition: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_record(cls, record: Record) -> Image:
        return cls(**{**record, "files": [File(*file) for file in record["files"]]})


def take_inventory(
    files: list[File], download: Path, is_slice: Callable[[File], bool] = lambda file: False
) -> list[Image]:
    """One image for each volume, DICOM series and unreadable file. Companion files give none.

    `is_slice` is asked about the files whose names do not tell their format.
    """
    root = download.absolute() if download.is_dir() else download.absolute().parent
    groups: dict[tuple[str, ...], Image] = {}
    folders: dict[str, Record] = {}
    kinds = [formats.kind_of(file.name) or ("dicom" if is_slice(file) else "") for file in files]
    with_slices = Counter(
        f.folder for f, kind in zip(files, kinds, strict=True) if kind == "dicom" and not f.problem
    )
    for file, kind in zip(files, kinds, strict=True):
        if kind == "companion":
            continue
        if file.folder not in folders:  # The download may itself be a folder deep in ADNI's tree.
            folders[file.folder] = _matched(_ADNI_FOLDER, (root / file.folder).as_posix())
        adni = _adni_fields(file.name, folders[file.folder])
        if kind == "volume":
            key: tuple[str, ...] = ("volume", formats.PAIR_SUFFIX.sub("", file.source))
        elif kind == "dicom" and not _may_be_a_folder(file, with_slices[file.folder]):
            # ADNI spreads one series over several zips.
            place = adni.get("image_id") or adni.get("series_id", "")
            key = ("dicom", adni["subject"], place) if adni else ("dicom", file.folder)
        else:
            key = ("other", file.source)
        if key not in groups:
            groups[key] = _image(file, key[0], adni, root)
        image = groups[key]
        image.files.append(file)
        image.reason = file.problem or image.reason
    images = list(groups.values())
    for image in images:
        if image.dicom and image.layout == "adni":
            image.files = _without_copies(image.files)
    _mark_derived(images, files)
    _settle_ids([image for image in images if not image.reason])
    return images


def _may_be_a_folder(file: File, slices_beside_it: int) -> bool:
    """Neither a folder nor a slice needs an extension, and a dangling link does not say which."""
    if file.problem.startswith("the folder"):
        return True
    dangling = file.problem.endswith("its target is missing")
    return dangling and not formats.SURELY_DICOM.search(file.name) and slices_beside_it < _A_SERIES


def _matched(pattern: re.Pattern[str], text: str) -> Record:
    match = pattern.search(text)
    return {key: value for key, value in match.groupdict().items() if value} if match else {}


def _adni_fields(name: str, folder: Record) -> Record:
    """The ids in a name are the image's own, while an S folder may hold several images."""
    named = _matched(_ADNI_NAME, name)
    return named | folder | {key: named[key] for key in ("image_id", "series_id") if key in named}


def _image(file: File, kind: str, adni: Record, root: Path) -> Image:
    dicom = kind == "dicom"
    source = (file.folder or ".") if dicom else file.source
    image = Image(source, [], dicom, **adni)
    name = formats.stem(file.name)
    if kind == "other":
        other = f"its format is not DICOM, {formats.VOLUME_FORMATS}"
        image.reason = formats.unreadable_format(file.name) or other
    elif adni:
        image.layout, image.subject_from = "adni", "id"
        image.image_id = image.image_id or image.series_id
    else:
        path = (file.folder or root.name) if dicom else formats.stem(file.source)
        image.subject = guess_subject(path)
        image.subject_from, image.guess = (
            ("id", "") if known_subject(path) else ("name", image.subject)
        )
        image.image_id = slug(name if not dicom and known_subject(name) else path)
        if not dicom and name.startswith("sub-") and _BIDS_FOLDER.search(f"{root}/{file.folder}"):
            image.layout = "bids"
    return image


def _without_copies(files: list[File]) -> list[File]:
    """A series that is present both zipped and unpacked counts each file once."""
    return list({(file.name, file.size): file for file in files}.values())


def _mark_derived(images: list[Image], files: list[File]) -> None:
    roots = {file.folder for file in files if file.name == "dataset_description.json"}
    roots |= {
        image.source.partition("sub-")[0].rstrip("/") for image in images if image.layout == "bids"
    }
    folders = tuple(
        f"{root}/{name}/".lstrip("/") for root in roots for name in ("derivatives", "sourcedata")
    )
    for image in images:
        if f"{image.source}/".startswith(folders):
            image.reason = "it is in a BIDS dataset's derivatives or sourcedata, not its raw data"


def _settle_ids(images: list[Image]) -> None:
    """Make ids unique, even to a file system that ignores case.

    Copies of one ADNI image keep their common id, and only one of them is converted.
    """
    named = [
        image
        for image in images
        if not re.fullmatch(r"I\d+", image.image_id) or image.layout != "adni"
    ]
    uses = Counter(image.image_id.lower() for image in images)
    for image in named:
        if uses[image.image_id.lower()] > 1:
            image.image_id += f"-{digest(image.source, length=6)}"
