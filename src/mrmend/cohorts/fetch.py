"""Fetch one file over HTTP: resume where it stopped, and check its size and its checksum."""

import base64
import hashlib
import http.client
import math
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from email.message import Message
from http import HTTPStatus
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.runtime.progress_bar import progress_bar

_ATTEMPTS = 4
_TIMEOUT_SECONDS = 60
_BLOCK = 2**20
_ETAG = re.compile(r'"?(?P<md5>[0-9a-f]{32})(?P<parts>-\d+)?"?')
_DIGEST = re.compile(r"(sha-256|sha-512|md5)=:?([\w+/]+=*)", re.IGNORECASE)


def fetch(url: str, target: Path, size: int | None = None, etag: str = "") -> None:
    """`target` appears only when it is whole. `size` and `etag` may come from a listing.

    Otherwise they are those that the server sends with the file.
    """
    partial = target.with_name(f".{target.name}")
    partial.parent.mkdir(parents=True, exist_ok=True)

    def attempt() -> None:
        headers, total = _append(url, partial)
        wrong_size = (size or total) not in (math.inf, partial.stat().st_size)
        if wrong_size or not _has_checksum(url, partial, headers, etag):
            partial.unlink()
            raise ConnectionError(f"its {'size' if wrong_size else 'checksum'} is not the server's")

    _retried(url, attempt)
    partial.replace(target)


def read(url: str) -> bytes:
    """A small answer, such as a listing."""

    def attempt() -> bytes:
        with _opened(url) as response:
            return response.read()

    return _retried(url, attempt)


def _retried[Result](url: str, work: Callable[[], Result], attempt: int = 1) -> Result:
    try:
        return work()
    except (
        urllib.error.URLError,
        http.client.HTTPException,
        ConnectionError,
        TimeoutError,
    ) as error:
        if isinstance(error, urllib.error.HTTPError):
            error.close()
        if attempt == _ATTEMPTS or getattr(error, "code", 500) < 500:
            raise MrmendError(
                f"Cannot download {url}: {error}. Run again to resume; or fetch it yourself, and "
                "name your copy in the config."
            ) from error
    time.sleep(attempt - 1)
    return _retried(url, work, attempt + 1)


def _opened(url: str, method: str = "GET", **headers: str) -> http.client.HTTPResponse:
    request = urllib.request.Request(url, headers=headers, method=method)
    return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)


def _append(url: str, partial: Path) -> tuple[Message, float]:
    """Gives the server's headers, and the size that it states for the whole file."""
    have = partial.stat().st_size if partial.exists() else 0
    try:
        response = _opened(url, Range=f"bytes={have}-") if have else _opened(url)
    except urllib.error.HTTPError as error:
        if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
        error.close()
        response = _opened(url)
    resumed = response.status == HTTPStatus.PARTIAL_CONTENT
    total = have * resumed + (response.length or math.inf)
    with (
        response,
        partial.open("ab" if resumed else "wb") as file,
        progress_bar("Downloading", total) as report,
    ):
        while block := response.read(_BLOCK):
            file.write(block)
            report(file.tell())
        if response.length:  # Bytes that were promised and never came.
            raise ConnectionError("the connection closed early")
    if not resumed and "Content-MD5" in response.headers:
        response.headers["Digest"] = f"md5={response.headers['Content-MD5']}"
    return response.headers, total


def _has_checksum(url: str, path: Path, headers: Message, etag: str) -> bool:
    """True also if the server gives none."""
    stated = ",".join(headers.get_all("Repr-Digest", []) + headers.get_all("Digest", []))
    with path.open("rb") as file:
        if found := _DIGEST.search(stated):
            own = hashlib.file_digest(file, found[1].lower().replace("-", ""))
            return base64.b64encode(own.digest()).decode() == found[2]
        if not (found := _ETAG.fullmatch(etag or headers.get("ETag", ""))):
            return True
        if not found["parts"]:
            return hashlib.file_digest(file, "md5").hexdigest() == found["md5"]
        # S3 gives a file that was uploaded in parts the MD5 of their MD5s.
        with _opened(f"{url}?partNumber=1", "HEAD") as first:
            part = int(first.headers["Content-Length"])
        digests = (hashlib.md5(block).digest() for block in iter(lambda: file.read(part), b""))
        return hashlib.md5(b"".join(digests)).hexdigest() == found["md5"]
