"""Hashes that are the same on every machine: folder names, seeds and shards."""

import hashlib
import json
import re
import unicodedata
from typing import Any


def digest(*parts: Any, length: int = 10) -> str:
    """Hexadecimal digits that stand for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def derive_seed(*parts: Any) -> int:
    """A 60-bit seed. Different parts give independent streams."""
    return int(digest(*parts, length=15), 16)


def shard_of(subject: str, shards: int) -> int:
    """A number below `shards` that depends on the name alone."""
    return derive_seed("shard", subject) % shards


def slug(text: str) -> str:
    """A name that is safe in any file system and shell. Different texts may share one."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", plain)[-100:].strip("_.-") or digest(text)


def array_digest(array: Any) -> str:
    """Stands for a NumPy array's shape and values."""
    return digest(array.shape, hashlib.sha256(array.tobytes()).hexdigest(), length=32)
