"""What a file's name says about its format. Nothing here opens a file."""

import re

VOLUME_SUFFIX = re.compile(r"\.(nii|nii\.gz|img|img\.gz|hdr|hdr\.gz|mgz|mgh)$", re.IGNORECASE)
PAIR_SUFFIX = re.compile(r"\.(img|hdr)(\.gz)?$", re.IGNORECASE)
VOLUME_FORMATS = "NIfTI (.nii, .nii.gz, .img with .hdr) or MGH (.mgz, .mgh)"


def stem(name: str) -> str:
    """A volume's name without its extension."""
    return VOLUME_SUFFIX.sub("", name)
