"""Which series of a DICOM study are scans to repair, by their headers."""

import re
from functools import cache

from mrmend.cohorts.selection import Selection, words
from mrmend.core.config import packaged_config
from mrmend.scans.dicom import Slice

# A head and neck coil often writes NECK or CSPINE for a head, so those two say nothing.
_OTHER_PARTS = re.compile(
    r"\b([lts]{1,2}spine|knee|ankle|foot|hip|shoulder|elbow|wrist|hand|abdomen|pelvis|prostate"
    r"|liver|kidney|breast|chest|heart|extremity)\b"
)


def why_not_head_mri(series: list[Slice]) -> str:
    """The reason to leave a series; empty if its headers give none."""
    first = series[0]
    if first.modality != "MR":
        return f"it is not an MRI: its modality is {first.modality[:8]}"
    if not any(image.magnitude for image in series):
        return "it is not a magnitude image"
    if part := _OTHER_PARTS.search(words(first.body_part)):
        return f"it is not of the head: its body part is {part[0]}"
    return ""


def why_not_t1(first: Slice) -> str | None:
    """Empty for a T1, and None if the series has no description to tell by."""
    if first.modality != "MR" or not first.description:
        return None
    return _selection().by_description(first.description)


@cache
def _selection() -> Selection:
    return Selection(packaged_config()["patterns"], None, [])
