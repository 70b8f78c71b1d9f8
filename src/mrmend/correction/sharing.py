"""Share the machine among the scans of a folder."""

from collections.abc import Callable

import torch

from mrmend.correction.jobs import Job
from mrmend.runtime.threads import side_by_side

_BYTES_A_SCAN = 6e9  # A head of 57 million voxels needs 2.9 GB, and the repair of motion 2.5 more.


def each_job[R](work: Callable[[Job, str], R], jobs: list[Job], device: torch.device) -> list[R]:
    """Do the jobs, on a CPU side by side. `work` also gets a job's name for a line of the log."""
    numbered = [(job, f"[{n}/{len(jobs)}] {job.scan}") for n, job in enumerate(jobs, start=1)]
    most = len(jobs) if device.type == "cpu" else 1
    return side_by_side(lambda pair: work(*pair), numbered, most, _BYTES_A_SCAN)
