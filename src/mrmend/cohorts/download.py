"""Fetch an open dataset's tar of NIfTI files, going on where an interrupted download stopped."""

import http.client
import math
import shutil
import tarfile
import time
import urllib.error
import urllib.request
from pathlib import Path, PurePosixPath

from mrmend.core.errors import MrmendError
from mrmend.core.files import StrPath, atomic, read_json, write_json
from mrmend.core.hashing import slug
from mrmend.runtime.progress_bar import progress_bar
from mrmend.scans.formats import VOLUME_SUFFIX

_ATTEMPTS = 4
_TIMEOUT_SECONDS = 60


def download_scans(url: str, folder: StrPath, manifest: StrPath) -> None:
    """Unpack the volumes of the tar at `url` into `folder`, unless they are all there."""
    index, archive = Path(folder, ".complete.json"), Path(folder, ".download.tar")
    if not (index.exists() and all(Path(folder, name).exists() for name in read_json(index))):
        archive.parent.mkdir(parents=True, exist_ok=True)
        _fetch_with_retries(url, archive)
        try:
            names = _unpack(archive, Path(folder))
        except (tarfile.TarError, EOFError) as error:
            archive.unlink()
            raise MrmendError(f"{url} did not give a whole tar file: {error}.") from error
        archive.unlink()
        if not names:
            raise MrmendError(f"The tar file at {url} holds no NIfTI scans.")
        write_json(index, names)
    write_json(manifest, [{"path": str(Path(folder, name))} for name in read_json(index)])


def _fetch_with_retries(url: str, target: Path) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return _fetch(url, target)
        except (
            urllib.error.URLError,
            http.client.HTTPException,
            ConnectionError,
            TimeoutError,
        ) as error:
            status = getattr(error, "code", 500)
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            if status == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None  # It was whole already.
            if attempt == _ATTEMPTS or status < 500:
                raise MrmendError(
                    f"Cannot download {url}: {error}. Run again to resume; or fetch and unpack it "
                    "yourself, and give its folder as `data`."
                ) from error
            time.sleep(attempt)
    return None


def _fetch(url: str, target: Path) -> None:
    have = target.stat().st_size if target.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        resumed = response.status == http.HTTPStatus.PARTIAL_CONTENT
        total = have * resumed + (getattr(response, "length", None) or math.inf)
        with (
            target.open("ab" if resumed else "wb") as file,
            progress_bar("Downloading", total) as report,
        ):
            while block := response.read(2**20):
                file.write(block)
                report(file.tell())
        if getattr(response, "length", None):  # Bytes that were promised and never came.
            raise ConnectionError("the connection closed early")


def _unpack(archive: Path, folder: Path) -> list[str]:
    """Members are written under their base names, so none can land outside `folder`."""
    names = []
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            wanted = member.isfile() and VOLUME_SUFFIX.search(name) and not name.startswith(".")
            if wanted and (stream := tar.extractfile(member)):
                names.append(slug(name))
                with atomic(folder / names[-1]) as partial, partial.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
    return names
