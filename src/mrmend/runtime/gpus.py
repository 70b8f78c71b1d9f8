"""Give a job GPUs of its own, among all of one user's jobs on a machine."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from mrmend.core.errors import MrmendError
from mrmend.runtime.devices import fault
from mrmend.runtime.host import inherited, visible_gpus
from mrmend.runtime.locks import open_lock, take
from mrmend.runtime.logs import Interval

logger = logging.getLogger(__name__)

_POLL_SECONDS = 2.0


@contextmanager
def using(count: int | None) -> Iterator[int]:
    """Hide all but `count` free GPUs from this job. Gives how many processes should work.

    If the run asked for CUDA, a job that cannot compute on its GPUs stops here.
    """
    visible = visible_gpus() if count else []
    with claimed(visible, min(count or 0, len(visible))) as own:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(own)
        if count and inherited().get("strict"):
            _check(count)
        elif own and not torch.cuda.is_available():
            logger.warning("torch %s cannot use the GPU, so the CPU is used.", torch.__version__)
        yield count or 1


@contextmanager
def claimed(visible: list[str], count: int) -> Iterator[list[str]]:
    """Wait until `count` of them are free. Each Slurm allocation numbers its GPUs for itself."""
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder, interval = Path(tempfile.gettempdir(), f"mrmend-gpus-{owner}"), Interval(60)
    while True:
        with ExitStack() as locks:
            own: list[str] = []
            for name in visible:
                lock = locks.enter_context(open_lock(folder / name.replace("/", "-")))
                if len(own) < count and (taken := take(lock)) is not False:
                    own.append(name)
                    if taken is None:
                        logger.warning("'%s' has no locks, so jobs may share GPU %s.", folder, name)
            if len(own) == count:
                yield own
                return
        if interval.due():
            logger.info("Waiting for a GPU that another mrmend job holds.")
        time.sleep(_POLL_SECONDS)


def _check(count: int) -> None:
    for cause in filter(None, (fault(f"cuda:{index}") for index in range(count))):
        raise MrmendError(
            f"This job asked for {count} GPU{'s' * (count > 1)}, but torch {torch.__version__} "
            f"cannot use {'them' if count > 1 else 'it'}: {cause}. "
            "Run `mrmend doctor` on that machine, or add --config device=cpu."
        )
