"""This process's memory: how much more it can have, and how it reuses what it has freed."""

import atexit
import ctypes
import gc
import math
import platform
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from mrmend.core.errors import PassingError

# For each version of cgroups: the controller's name and folder, its limit, and its use in
# memory.stat, without the file cache that the kernel can give up.
_CGROUPS = (
    ("", "", "memory.max", "anon"),
    ("memory", "memory", "memory.limit_in_bytes", "total_rss"),
)
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.
_SMALL = 2**27  # A need under this is not worth the time of a look.


def check_memory(needed: int) -> None:
    """Raise `PassingError` unless this many more bytes can be had.

    Past a cgroup's limit, the process would be killed with no message.
    """
    if needed < _SMALL or needed <= available_memory():
        return
    if platform.libc_ver()[0] == "glibc":  # Blocks that this process has freed still count as used.
        ctypes.CDLL(None).malloc_trim(0)
    if needed > (free := available_memory()):
        raise PassingError(
            f"there is too little memory for it: it needs about {needed / 1e9:.1f} GB, and "
            f"{max(0, free) / 1e9:.1f} GB are free"
        )


def available_memory() -> float:
    """In bytes: the least that the machine, `ulimit -v` and any cgroup leave."""
    meminfo = Path("/proc/meminfo")
    if not meminfo.exists():
        return math.inf
    rooms = [1024 * (_field(meminfo, "MemAvailable") + _field(meminfo, "SwapFree"))]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        rooms.append(limit - 1024 * _field(Path("/proc/self/status"), "VmSize"))
    return min(*rooms, *_cgroup_rooms(), math.inf)


def _cgroup_rooms(root: Path = Path("/sys/fs/cgroup")) -> Iterator[int]:
    memberships = Path("/proc/self/cgroup")
    lines = memberships.read_text().splitlines() if memberships.exists() else []
    groups = dict(line.split(":", 2)[1:] for line in lines)
    for controller, folder, limit_name, used_name in _CGROUPS:
        own = Path(groups.get(controller, "/").lstrip("/"))
        for group in (root / folder / part for part in (own, *own.parents)):
            limit = group / limit_name
            if limit.exists() and (text := limit.read_text().strip()).isdigit():
                yield int(text) - _field(group / "memory.stat", used_name)


def _field(path: Path, name: str) -> int:
    match = re.search(rf"^{name}:?\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def reuse_freed_memory() -> None:
    """Make glibc keep freed blocks, or every large CPU tensor is paged in afresh at every step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def skip_last_collection() -> None:
    """At exit, do not search torch for garbage. Triton, though, reports all that is not freed."""
    atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else gc.freeze())
