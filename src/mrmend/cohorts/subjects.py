"""Whose scan a file is. This decides the split, so one person must not become two subjects."""

import re

from mrmend.core.errors import MrmendError

ADNI_SUBJECT = r"\d{3}_[A-Z]_\d{4,5}(?!\d)"
_KNOWN_IDS = (
    re.compile(rf"(?<!\d){ADNI_SUBJECT}"),
    re.compile(r"(?<![A-Za-z])IXI\d{3}(?!\d)", re.IGNORECASE),
    re.compile(r"(?<![A-Za-z0-9])sub-[^\W_]+", re.IGNORECASE),
)
# Words that tell a person's scans apart, or that say nothing about who was scanned.
_NOT_A_NAME = re.compile(
    r"(?<![^\W_])(?:(?:ses|acq|rec|run)-[^\W_]+"
    r"|(?:session|ses|visit|run|scan|series|repeat|rep|tp|timepoint|wave)[-_ ]?\d\d?"
    r"|t1w?|mp-?rage|mpr|spgr|anat|mri?|head|brain|scans?|images?|raw|orig|data|nifti|nii|dicom|dcm"
    r"|baseline|follow-?up|retest|repeat|rescan|pre|post|copy|zip|\(\d+\)"
    r"|(?:19|20)\d\d-?[01]\d-?[0-3]\d)(?![^\W_])",
    re.IGNORECASE,
)


def known_subject(path: str) -> str | None:
    """An ADNI, IXI or BIDS id in the file's name or, failing that, in its nearest folder."""
    for part in reversed(path.split("/")):
        for pattern, spelling in zip(_KNOWN_IDS, (str, str.upper, _lower_prefix), strict=True):
            if match := pattern.search(part):
                return spelling(match[0])
    return None


def _lower_prefix(subject: str) -> str:
    return subject[:3].lower() + subject[3:]


def guess_subject(path: str) -> str:
    """A known id, or else the path without words such as `T1`, `visit2` and dates."""
    if subject := known_subject(path):
        return subject
    parts = (re.findall(r"[^\W_]+", _NOT_A_NAME.sub(" ", part)) for part in path.split("/"))
    return "_".join(dict.fromkeys("_".join(words) for words in parts if words)) or path


def compile_subject_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise MrmendError(f"`subject_pattern` is not a regular expression: {error}.") from error


def subject_by_pattern(pattern: re.Pattern[str], source: str) -> str | None:
    """The group named `subject`, else the first group, else the whole match."""
    match = pattern.search(source)
    if match is None:
        return None
    return match["subject" if "subject" in pattern.groupindex else min(1, pattern.groups)]
