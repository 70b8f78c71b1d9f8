"""File locks. The kernel releases one when its process ends, however it ends."""

import fcntl
from pathlib import Path
from typing import IO


def open_lock(path: Path) -> IO[str]:
    """Closing the file releases its lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+")


def take(lock: IO[str], wait: bool = False, shared: bool = False) -> bool | None:
    """False if another process holds it, and None if this file system has no locks."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(lock, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True
