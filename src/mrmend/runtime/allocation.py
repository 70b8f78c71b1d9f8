"""Whether a run uses GPUs, and how its jobs share the machine."""

import json
import os
import sys
from dataclasses import asdict, dataclass

from mrmend.core.files import Record
from mrmend.runtime.host import INHERITED, inherited, installed_gpus, visible_gpus

_CLUSTER_THREADS, _THREADS_A_GPU = 8, 4  # Set by hand: a job's threads without a GPU, and with.


@dataclass(frozen=True)
class Allocation:
    """`cores` is None on a cluster. `gpu_count` is how many GPUs all jobs may hold at once.

    With `strict`, a job that cannot use its GPU stops, and does not go on with the CPU.
    """

    cores: int | None
    gpu_count: int
    strict: bool

    @classmethod
    def find(
        cls, settings: Record, cores: int | None, granted: int | None, main: bool
    ) -> Allocation:
        """`granted` is `--resources gpu=N`, which the Slurm profile sets. It turns CUDA on.

        The main process decides, and its jobs inherit that, since they see other hardware.
        """
        if not main and inherited():
            return cls(**inherited())
        device, wanted = settings["device"], settings["gpus"]
        if device == "cpu":
            count = 0
        elif granted is not None:
            count = granted
        else:
            count = len(visible_gpus()) if installed_gpus() else 0
            count = count or wanted * (device == "cuda")
        if main and 0 < count < wanted:
            sys.exit(f"Error: `gpus` is {wanted}, but only {count} can be used here.")
        allocation = cls(cores, count, strict=device == "cuda" or bool(granted))
        os.environ[INHERITED] = json.dumps(asdict(allocation))
        return allocation

    def gpus(self, wanted: int) -> int | None:
        """None leaves the resource out."""
        return wanted if self.gpu_count else None

    def threads(self, gpus: int, share: int = 1) -> int:
        """With no GPU, so many jobs `share` the cores."""
        if self.cores is None:
            return _THREADS_A_GPU * gpus if self.gpu_count else _CLUSTER_THREADS
        return max(
            1, self.cores * gpus // self.gpu_count if self.gpu_count else self.cores // share
        )
