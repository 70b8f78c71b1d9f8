"""Fetch an open dataset's tar of NIfTI files, going on where an interrupted download stopped."""

import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import Any

from isal import igzip
from isal.igzip_lib import IsalError

from mrmend.cohorts.fetch import fetch
from mrmend.core.errors import MrmendError
from mrmend.core.files import StrPath, atomic, read_json, write_json
from mrmend.core.hashing import slug
from mrmend.scans.formats import VOLUME_SUFFIX

_DAMAGE: tuple[Any, ...] = (tarfile.TarError, EOFError, igzip.BadGzipFile, IsalError)


def download_scans(url: str, folder: StrPath, manifest: StrPath) -> None:
    """Unpack the volumes of the tar at `url` into `folder`, unless they are all there."""
    index, archive = Path(folder, ".complete.json"), Path(folder, "download.tar")
    if not (index.exists() and all(Path(folder, name).exists() for name in read_json(index))):
        if not archive.exists():
            fetch(url, archive)
        try:
            names = _unpack(archive, Path(folder))
        except _DAMAGE as error:
            archive.unlink()
            raise MrmendError(f"{url} did not give a whole tar file: {error}.") from error
        archive.unlink()
        if not names:
            raise MrmendError(f"The tar file at {url} holds no NIfTI scans.")
        write_json(index, names)
    write_json(manifest, [{"path": str(Path(folder, name))} for name in read_json(index)])


def _unpack(archive: Path, folder: Path) -> list[str]:
    """Members are written under their base names, so none can land outside `folder`."""
    names = []
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            wanted = member.isfile() and VOLUME_SUFFIX.search(name) and not name.startswith(".")
            if wanted and (stream := tar.extractfile(member)):
                names.append(slug(name))
                with atomic(folder / names[-1]) as partial:
                    with partial.open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
                    _check_packed(partial)
    return names


def _check_packed(path: Path) -> None:
    """gzip has a checksum of its own, whether or not the server gives one."""
    if path.suffix == ".gz":
        with igzip.open(path) as unpacked:
            while unpacked.read(2**22):
                pass
