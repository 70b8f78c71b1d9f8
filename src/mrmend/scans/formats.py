"""What a file's name says about its format. Nothing here opens a file."""

import re

VOLUME_SUFFIX = re.compile(r"\.(nii|nii\.gz|img|img\.gz|hdr|hdr\.gz|mgz|mgh)$", re.IGNORECASE)
PAIR_SUFFIX = re.compile(r"\.(img|hdr)(\.gz)?$", re.IGNORECASE)
TABLE_SUFFIX = re.compile(r"\.(csv|tsv)$", re.IGNORECASE)
# DICOM files often have no extension, or a UID or a number in its place.
DICOM_NAME = re.compile(r"\.(dcm|dicom|dic|ima|mr|\d+)$|^[^.]+$", re.IGNORECASE)
SURELY_DICOM = re.compile(r"\.(dcm|dicom|ima)$", re.IGNORECASE)
# Files that accompany scans, and are not inputs themselves.
COMPANION_NAME = re.compile(
    r"\.(json|xml|txt|md|rst|cff|bval|bvec|log|html?|pdf|ya?ml|tsv\.gz)$"
    r"|^(README|CHANGES|LICEN[CS]E|DICOMDIR|VERSION|LOCKFILE|Thumbs\.db|desktop\.ini)$",
    re.IGNORECASE,
)
# Scans that mrmend cannot read.
FOREIGN_FORMATS = {
    "NRRD": r"nrrd|nhdr",
    "MINC": r"mnc2?(\.gz)?",
    "Philips PAR/REC": r"par|rec",
    "MetaImage": r"mha|mhd",
    "AFNI": r"head|brik(\.gz)?",
    "MRtrix": r"mif(\.gz)?|mih",
    "BrainVoyager": r"vmr|v16",
    "compressed NIfTI": r"nii\.(bz2|zst|xz)",
}
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz)|7z|rar|dcm\.gz)$", re.IGNORECASE)

RELEASED_CACHE = ".receipts"  # This folder marks a cohort that 0.3.0 or earlier converted.

VOLUME_FORMATS = "NIfTI (.nii, .nii.gz, .img with .hdr) or MGH (.mgz, .mgh)"
NOT_FETCHED = "git-annex or Git LFS has not fetched it (run `datalad get`, or `git lfs pull`)"
POINTERS = (b"/annex/objects/", b"version https://git-lfs")  # How such a placeholder begins.


def stem(name: str) -> str:
    """A volume's name without its extension."""
    return VOLUME_SUFFIX.sub("", name)


def unreadable_format(name: str) -> str:
    """Why a file that probably holds scans cannot be read; empty for any other file."""
    if ARCHIVE_SUFFIX.search(name):
        return "it is an archive that must be unpacked first"
    for kind, suffix in FOREIGN_FORMATS.items():
        if re.search(rf"\.({suffix})$", name, re.IGNORECASE):
            return f"its format is {kind}, which mrmend does not read: convert it to NIfTI"
    return ""


def kind_of(name: str) -> str:
    """`companion`, `volume`, `dicom` or `foreign`; empty if the name does not tell."""
    if COMPANION_NAME.search(name) or TABLE_SUFFIX.search(name):
        return "companion"
    if VOLUME_SUFFIX.search(name):
        return "volume"
    if DICOM_NAME.search(name):
        return "dicom"
    return "foreign" if unreadable_format(name) else ""
