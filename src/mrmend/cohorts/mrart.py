"""Fetch MR-ART (Nárai et al. 2022, CC0) from OpenNeuro's bucket, as a table of pairs."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from mrmend.cohorts import fetch
from mrmend.cohorts.pair_table import DOWNLOADED_TABLE
from mrmend.core.errors import MrmendError
from mrmend.core.files import StrPath, write_json, write_tsv

logger = logging.getLogger(__name__)

_SCAN = re.compile(
    r"(?P<subject>sub-[A-Za-z0-9]+)/anat/(?P=subject)_acq-(?P<kind>[a-z]+\d?)_T1w\.nii\.gz"
)


def download_mrart(url: str, folder: StrPath, manifest: StrPath) -> None:
    """`url` is the bucket's, and then the dataset's id. People with no still scan are left out."""
    listed = {name: facts for name, *facts in _listing(url) if _SCAN.fullmatch(name)}
    pairs = [
        {"subject": name.partition("/")[0], "corrupted": name, "clean": still}
        for name in sorted(listed)
        if name != (still := re.sub(r"acq-headmotion\d", "acq-standard", name)) and still in listed
    ]
    if not pairs:
        raise MrmendError(f"{url} lists no moved scan with its still twin.")
    names = sorted({pair[role] for pair in pairs for role in ("corrupted", "clean")})
    for number, name in enumerate(names, start=1):
        (size, etag), target = listed[name], Path(folder, name)
        if not (target.exists() and target.stat().st_size == int(size)):
            logger.info("Fetching scan %d of %d", number, len(names))
            fetch.fetch(f"{url.rstrip('/')}/{quote(name)}", target, int(size), etag)
    write_tsv(Path(folder, DOWNLOADED_TABLE), list(pairs[0]), pairs)
    write_json(manifest, [{"path": str(Path(folder, name))} for name in [*names, DOWNLOADED_TABLE]])


def _listing(url: str) -> Iterator[tuple[str, str, str]]:
    """Each file's path in the dataset, its size and its ETag, by S3's ListObjectsV2."""
    bucket, _, dataset = url.rstrip("/").rpartition("/")
    query = {"list-type": "2", "prefix": f"{dataset}/sub-"}
    while True:
        try:
            page = ElementTree.fromstring(fetch.read(f"{bucket}?{urlencode(query)}"))
        except ElementTree.ParseError as error:
            raise MrmendError(f"{bucket} did not give a list of files: {error}.") from error
        for entry in page.iterfind("{*}Contents"):
            key, size, etag = (entry.findtext(f"{{*}}{tag}", "") for tag in ("Key", "Size", "ETag"))
            yield key.removeprefix(f"{dataset}/"), size, etag
        if not (token := page.findtext("{*}NextContinuationToken")):
            return
        query["continuation-token"] = token
