"""Choose the scans of one contrast, and one processing level of each acquisition."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mrmend.cohorts.inventory import Image
from mrmend.scans.formats import stem

_NO_CORRECTION = re.compile(r" nd\b")


@dataclass(frozen=True)
class Selection:
    """The config's keys of these names. `include` (None for all) and `exclude` are image ids."""

    patterns: dict[str, Any]
    include: list[str] | None
    exclude: list[str]
    contrast: str = "T1w"

    @cached_property
    def _keys(self) -> tuple[set[str], set[str]]:
        return set(map(id_key, self.include or [])), set(map(id_key, self.exclude))

    def by_id(self, image_id: str) -> str:
        """Why the lists leave this id out; empty if they do not."""
        included, excluded = self._keys
        if id_key(image_id) in excluded:
            return "it is in the `exclude` list"
        if self.include is not None and id_key(image_id) not in included:
            return "it is not in the `include` list"
        return ""

    def by_description(self, description: str) -> str:
        """Why a series of this description is not wanted; empty if it is a T1."""
        text = words(description)
        if match := _search([*self.patterns["other_contrast"], *self.patterns["unwanted"]], text):
            return f"not a T1: its description says '{match.strip()}'"
        if not _search(self.patterns["t1"], text):
            return "not a T1: its description matches none of `patterns.t1`"
        return ""

    def by_name(self, source: str) -> str:
        """A plain file counts as a T1 unless its name, or else its folder's, says otherwise."""
        for part in reversed(stem(source).split("/")[-2:]):
            text = words(part)
            if re.search(r"\bt1w?$", text):
                return ""
            if match := _search(self.patterns["other_contrast"], text):
                return f"not a T1: its name says '{match.strip()}'"
            if _search(self.patterns["t1"], text):
                return ""
        return ""

    def steps(self, image: Image) -> list[str]:
        """The names of ADNI's processing steps that the image's description lists."""
        text = words(image.description)
        return [name for name, step in self.patterns["processing"].items() if _search([step], text)]


def words(description: str) -> str:
    """What patterns are matched against: lower case, with one space for any punctuation."""
    return " ".join(re.findall(r"[^\W_]+", description.lower()))


def id_key(image_id: str) -> str:
    """ADNI's ids are the same with or without their `I`."""
    return re.sub(r"^i(?=\d+$)", "", str(image_id).strip().lower())


def select(images: list[Image], selection: Selection) -> list[list[Image]]:
    """Give each unwanted image its `reason`, and group the others by acquisition, best first."""
    acquisitions = _acquisitions(images)
    for members in acquisitions:
        _share_quality(members)
    for image in images:
        image.reason = _unwanted(image, selection) or image.reason
    _drop_uncorrected_twins([i for i in images if i.layout == "adni" and not i.reason])
    chosen = []
    for members in acquisitions:
        for image in members:
            if image.layout == "adni":
                image.facts["processing"] = "+".join(selection.steps(image)) or "original"
        wanted = [image for image in members if not image.reason]
        wanted.sort(
            key=lambda i: (len(selection.steps(i)), len(i.image_id), i.image_id), reverse=True
        )
        chosen += [wanted] if wanted else []
    return chosen


def _search(patterns: Iterable[str], text: str) -> str:
    return next((m[0] for p in patterns if (m := re.search(p, text, re.IGNORECASE))), "")


def _unwanted(image: Image, selection: Selection) -> str:
    if not image.image_id:
        return ""
    if not (image.dicom and image.layout == "plain") and (
        reason := selection.by_id(image.image_id)
    ):
        return reason  # A plain DICOM folder's series get their ids from their headers, later.
    for pattern, why in selection.patterns["subjects"].items():
        if re.fullmatch(pattern, image.subject):
            return str(why)
    if selection.include is None and (reason := _other_kind(image, selection)):
        return reason
    if image.facts.get("quality") == "fail":
        return f"it failed quality control in {image.facts.get('quality_table', 'scans.tsv')}"
    return ""


def _other_kind(image: Image, selection: Selection) -> str:
    """Only a T1 is told by its description. Any other contrast needs its BIDS suffix."""
    name, wanted = stem(image.source), selection.contrast.removesuffix("w")
    if image.layout == "bids" or (wanted != "T1" and image.layout != "converted"):
        if not name.endswith(f"_{selection.contrast}"):
            if image.layout != "bids":
                return f"not a {wanted}: its name does not end in '_{selection.contrast}'"
            return f"not a {wanted}: its BIDS suffix is '{name.rpartition('_')[2]}'"
        return "it is not a magnitude image" if re.search(r"_part-(?!mag)", name) else ""
    if image.layout == "adni":
        return selection.by_description(image.description)
    return selection.by_name(image.source) if image.layout == "plain" and not image.dicom else ""


def _acquisitions(images: list[Image]) -> list[list[Image]]:
    """All processing levels of an acquisition share its S id.

    An original with no S id in its path joins the one acquisition that has its time of scanning.
    """
    series_at, unplaced_at = defaultdict(set), defaultdict(set)
    for image in images:
        if image.layout == "adni" and image.acquired:
            place = (image.subject, image.acquired)
            if not image.series_id:
                unplaced_at[place].add(image.image_id)
            elif words(image.description).startswith(("mpr ", "mt1 ")):
                series_at[place].add(image.series_id)
    series_of = {i.image_id: i.series_id for i in images if i.layout == "adni" and i.series_id}
    groups = defaultdict(list)
    for image in images:
        key: tuple[str, ...] = (image.source, str(image.dicom))
        if image.layout == "adni":
            place = (image.subject, image.acquired)
            image.series_id = image.series_id or series_of.get(image.image_id, "")
            if not image.series_id and len(series_at[place]) == len(unplaced_at[place]) == 1:
                (image.series_id,) = series_at[place]
            key = (image.subject, image.series_id or image.image_id)
        groups[key].append(image)
    return list(groups.values())


def _share_quality(members: list[Image]) -> None:
    """Tables rate the original, whose rating and field strength hold for its derivatives."""
    shared: dict[str, Any] = {}
    for image in sorted(members, key=lambda image: image.facts.get("quality") == "fail"):
        keys = ("quality", "quality_table", "field_strength")
        shared |= {key: image.facts[key] for key in keys if key in image.facts}
    for image in members:
        image.facts |= shared


def _drop_uncorrected_twins(images: list[Image]) -> None:
    """Siemens saves each series again as `_ND`, without distortion correction."""
    visits = defaultdict(list)
    for image in images:
        visits[image.subject, image.acquired[:10]].append(image)
    for visit in visits.values():
        twins = [image for image in visit if _NO_CORRECTION.search(words(image.description))]
        for image in (image for image in visit if image not in twins):
            fits = [
                twin
                for twin in twins
                if not twin.reason
                and (
                    _NO_CORRECTION.sub("", words(twin.description)) == words(image.description)
                    or (image.acquired and twin.acquired == image.acquired)
                )
            ]
            if fits:
                twin = min(fits, key=lambda twin: twin.acquired != image.acquired)
                twin.reason = (
                    f"it is the twin of {image.image_id} without distortion correction (ND)"
                )
