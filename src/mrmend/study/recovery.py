"""Clear what a killed run left behind, but only if no run is alive in this folder."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from mrmend.core.locks import open_lock, take

_LOCKS, _ALIVE = Path(".snakemake/locks"), Path(".snakemake/mrmend.lock")
_ABANDONED_SECONDS = 600  # A job may outlive its Snakemake, and still be writing.


def enter() -> IO[str] | None:
    """Returns a lock that every living run shares. Hold it until the process ends."""
    try:
        alive = open_lock(_ALIVE)
    except OSError:  # A folder that cannot be written to can still be looked at.
        return None
    if take(alive) and any(_LOCKS.glob("*")):
        shutil.rmtree(_LOCKS)
        for partial in (
            path for top in ("work", "results") for path in Path(top).rglob(".partial-*")
        ):
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()
    take(alive, wait=True, shared=True)
    return alive
