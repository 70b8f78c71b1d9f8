"""One model on several devices, through DistributedDataParallel.

Each process takes its share of a step's accumulated batches. The first one leads: it alone keeps
time, validates and writes. It orders each step on the others' standard input, so they end with it.
"""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from subprocess import PIPE, Popen

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record

READY = "ready\n"
_PATIENCE = timedelta(minutes=30)


class _Touch(nn.Module):
    """Its backward pass adds 0 to every gradient that there is."""

    def __init__(self, objective: nn.Module) -> None:
        super().__init__()
        self.objective = objective

    def forward(self) -> Tensor:
        used = [p.sum() for p in self.objective.parameters() if p.grad is not None]
        return 0 * torch.stack(used).sum()


def join(meeting: str, rank: int, size: int, objective: nn.Module) -> Callable[[], None]:
    """Meet the others at a file. Returns a function that averages the gradients over the team.

    An objective may have several backward passes a batch, and DDP expects one. So they run
    locally, and one more pass, through DDP, exchanges what they accumulated.
    """
    device = next(objective.parameters()).device
    for library in ("GLOO", "NCCL"):  # All are on one machine, so nothing listens on its network.
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, Path(meeting).as_uri(), _PATIENCE, size, rank)
    warnings.filterwarnings("ignore", "Grad strides")  # They differ only along axes of length 1.
    team = DistributedDataParallel(_Touch(objective), find_unused_parameters=True)
    return lambda: team().backward()


@contextmanager
def leading(
    job: Record, size: int, objective: nn.Module
) -> Iterator[Callable[[int, float], Callable[[], None]]]:
    """Start the followers. Gives a function that orders a step at a learning rate."""
    command = [sys.executable, "-m", "mrmend.training.follower"]
    threads = str(max(1, torch.get_num_threads() // size))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": threads}
    with ExitStack() as stack:
        meeting = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "meeting"))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(int(threads))
        followers = []
        for rank in range(1, size):
            follower = Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True)
            stack.enter_context(follower)
            stack.callback(follower.kill)
            place = {"meeting": meeting, "rank": rank, "size": size}
            print(json.dumps(job | place), file=follower.stdin, flush=True)
            followers.append(follower)
        if not all(READY in (follower.stdout or ()) for follower in followers):
            raise MrmendError("A training process could not start. Its error is above.")
        average = join(meeting, 0, size, objective)
        stack.callback(distributed.destroy_process_group)

        def order(step: int, rate: float) -> Callable[[], None]:
            for follower in followers:
                print(json.dumps([step, rate]), file=follower.stdin, flush=True)
            return average

        yield order
