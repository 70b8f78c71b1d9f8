"""What a file's name says about its format. Nothing here opens a file."""

import re

VOLUME_SUFFIX = re.compile(r"\.(nii|nii\.gz|img|img\.gz|hdr|hdr\.gz|mgz|mgh)$", re.IGNORECASE)
PAIR_SUFFIX = re.compile(r"\.(img|hdr)(\.gz)?$", re.IGNORECASE)
TABLE_SUFFIX = re.compile(r"\.(csv|tsv)$", re.IGNORECASE)
# DICOM files often have no extension, or a UID or a number in its place.
DICOM_NAME = re.compile(r"\.(dcm|dicom|dic|ima|mr|\d+)$|^[^.]+$", re.IGNORECASE)
# Files that accompany scans, and are not inputs themselves.
COMPANION_NAME = re.compile(
    r"\.(json|xml|txt|md|rst|cff|bval|bvec|log|html?|pdf|ya?ml|tsv\.gz)$"
    r"|^(README|CHANGES|LICEN[CS]E|DICOMDIR|VERSION|LOCKFILE|Thumbs\.db|desktop\.ini)$",
    re.IGNORECASE,
)

VOLUME_FORMATS = "NIfTI (.nii, .nii.gz, .img with .hdr) or MGH (.mgz, .mgh)"
DANGLING_LINK = "it is a dangling link (in a git-annex dataset, run `datalad get` first)"


def stem(name: str) -> str:
    """A volume's name without its extension."""
    return VOLUME_SUFFIX.sub("", name)
