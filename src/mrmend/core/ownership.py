"""Tell the files that mrmend wrote, and nobody has changed since, from those of the user.

Pages and JSON files carry a seal, which is a hash of the rest. A table has no room for one, so
the cache keeps its hash.
"""

import hashlib
from pathlib import Path

from mrmend.core.cache import Cache, sha256
from mrmend.core.files import Record, read_json, write_bytes, write_json
from mrmend.core.hashing import digest

SEAL = "mrmend_seal"


def write_sealed_json(path: Path, content: Record) -> None:
    """Write an object, with a hash of it as one more field."""
    write_json(path, content | {SEAL: digest(content, length=16)})


def read_own_json(path: Path, released_key: str | None = None) -> Record | None:
    """The content, if it is as mrmend wrote it. Up to 0.3.0, `released_key` was the only sign."""
    try:
        content = dict(read_json(path))
    except OSError, ValueError, TypeError, RecursionError:
        return None
    if SEAL not in content:
        return content if released_key in content else None
    return content if content.pop(SEAL) == digest(content, length=16) else None


def write_sealed_page(path: Path, html: str) -> None:
    """Write a page, with a hash of it as a last comment."""
    body = _encoded(html)
    write_bytes(path, body + _trailer(body))


def is_sealed_page(content: bytes) -> bool:
    """Whether the page is exactly as `write_sealed_page` wrote it."""
    body = content[: -len(_trailer(b""))]
    return content == body + _trailer(body)


def write_own_table(path: Path, text: str, cache: Cache) -> None:
    """Both versions count as ours, so that a run may be killed at any point."""
    content = _encoded(text)
    hashes = [hashlib.sha256(content).hexdigest(), *([sha256(path)] if path.exists() else [])]
    cache.put(f"table {path.name}", "", hashes)
    write_bytes(path, content)


def may_replace_table(path: Path, cache: Cache, released_start: str | None) -> bool:
    """`released_start` is how a table begins that 0.3.0 or earlier may have left here."""
    if not path.is_file():
        return not (path.exists() or path.is_symlink())
    if (hashes := cache.last(f"table {path.name}")) is not None:
        return sha256(path) in hashes
    return released_start is not None and path.read_bytes().startswith(released_start.encode())


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _trailer(body: bytes) -> bytes:
    return f"\n<!-- {SEAL} {hashlib.sha256(body).hexdigest()[:16]} -->\n".encode()
