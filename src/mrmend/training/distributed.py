"""One model on several devices, through DistributedDataParallel.

Each process takes its share of a step's accumulated batches. The first one alone keeps time,
validates and writes. It starts the others as workers, and sends them each step's learning rate.
"""

import gc
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, multiprocessing, nn
from torch.nn.parallel import DistributedDataParallel

from mrmend.core.files import scratch_folder
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.training.objective import Objective

_TIMEOUT = timedelta(minutes=30)  # For an exchange of gradients: longer than any step.
_LEAVING_SECONDS = 30  # Before a worker that has finished is killed.

AllReduce = Callable[[], None]


class _Touch(nn.Module):
    """Its backward pass adds 0 to every gradient that there is."""

    def __init__(self, objective: nn.Module) -> None:
        super().__init__()
        self.objective = objective

    def forward(self) -> Tensor:
        used = [p.sum() for p in self.objective.parameters() if p.grad is not None]
        return 0 * torch.stack(used).sum()


@contextmanager
def workers(
    make_run: Callable[[int], Any], size: int, objective: Objective
) -> Iterator[Callable[[int, float], AllReduce | None]]:
    """Start `size - 1` workers, each with the `loop.Run` that `make_run` gives for its rank.

    Gives a function that makes them take a step at a learning rate. It returns the function that
    averages the gradients, which the caller's own step must call.
    """
    if size == 1:
        yield lambda step, rate: None
        return
    spawn, threads = multiprocessing.get_context("spawn"), max(1, torch.get_num_threads() // size)
    ready, queues = spawn.Semaphore(0), [spawn.SimpleQueue() for _ in range(1, size)]
    with ExitStack() as stack:
        rendezvous = stack.enter_context(scratch_folder(None)) / "rendezvous"
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        arguments = (make_run, threads, rendezvous, ready, queues)
        started = multiprocessing.spawn(_work, arguments, size - 1, join=False, daemon=True)
        for process in started.processes:
            stack.callback(process.kill)
        for _ in queues:
            while not ready.acquire(timeout=1):
                started.join(0)  # This raises the error of a worker that could not start.
        all_reduce = _join(rendezvous, 0, size, objective)
        stack.callback(_abandon)

        def broadcast(step: int, rate: float) -> AllReduce:
            for queue in queues:
                queue.put((step, rate))
            return all_reduce

        yield broadcast
        for queue in queues:  # All must leave the group together.
            queue.put(None)
        distributed.destroy_process_group()
        for process in started.processes:
            process.join(_LEAVING_SECONDS)


def _abandon() -> None:
    """After a failure, leave the group; but not NCCL's, which would wait for the workers."""
    if distributed.is_initialized() and distributed.get_backend() == "gloo":
        distributed.destroy_process_group()


def _work(
    index: int, make_run: Any, threads: int, rendezvous: Path, ready: Any, queues: list[Any]
) -> None:
    gc.enable()  # Importing the workflow's script has paused it.
    reuse_freed_memory()
    torch.set_num_threads(threads)
    run = make_run(index + 1)
    ready.release()
    all_reduce = _join(rendezvous, index + 1, len(queues) + 1, run.trainer.objective)
    while order := queues[index].get():
        run.step(*order, all_reduce)
    distributed.destroy_process_group()


def _join(rendezvous: Path, rank: int, size: int, objective: Objective) -> AllReduce:
    """An objective may have several backward passes a batch, and DDP expects one. So they run
    locally, and one more pass, through DDP, exchanges what they accumulated.
    """
    device = next(objective.parameters()).device
    for library in ("GLOO", "NCCL"):  # All are on one machine, so nothing listens on its network.
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, rendezvous.as_uri(), _TIMEOUT, size, rank)
    warnings.filterwarnings("ignore", "Grad strides")  # They differ only along axes of length 1.
    parallel = DistributedDataParallel(_Touch(objective), find_unused_parameters=True)
    agreed = [each.clone() for each in objective.statistics()]

    def all_reduce() -> None:
        for own, before in zip(objective.statistics(), agreed, strict=True):
            distributed.all_reduce(change := own - before)
            own.copy_(before.add_(change))
        parallel().backward()

    return all_reduce
