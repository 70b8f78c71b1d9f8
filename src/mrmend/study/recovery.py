"""Clear what a killed run left behind, but only if no run is alive in this folder."""

import shutil
from pathlib import Path
from typing import IO

from mrmend.core.files import clear_leftovers
from mrmend.runtime.locks import open_lock, take

_LOCKS, _ALIVE = Path(".snakemake/locks"), Path(".snakemake/mrmend.lock")
_ABANDONED_SECONDS = 600  # A job may outlive its Snakemake, and still be writing.


def enter() -> tuple[IO[str] | None, bool]:
    """A lock that every living run shares, to hold until the end; and whether this run is alone."""
    try:
        alive = open_lock(_ALIVE)
    except OSError:  # A folder that cannot be written to can still be looked at.
        return None, False
    alone = bool(take(alive))
    if alone and any(_LOCKS.glob("*")):
        shutil.rmtree(_LOCKS)
        for top in ("work", "results"):
            clear_leftovers(top, _ABANDONED_SECONDS)
    take(alive, wait=True, shared=True)
    return alive, alone or not any(_LOCKS.glob("*"))
