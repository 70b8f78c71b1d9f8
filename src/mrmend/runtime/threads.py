"""Work on several scans or slices at once. One alone leaves cores idle between its kernels."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import einops
import torch
from threadpoolctl import threadpool_limits

from mrmend.runtime.memory import available_memory


def side_by_side[T, R](
    work: Callable[[T], R], items: Iterable[T], most: int, bytes_each: float
) -> list[R]:
    """Share the threads among at `most` this many items, and as many as fit the memory.

    After a failure, no other item is begun.
    """
    threads = torch.get_num_threads()
    if (workers := int(min(most, threads, available_memory() / bytes_each))) <= 1:
        return list(map(work, items))
    einops.rearrange(torch.zeros(1), "n -> n")  # Its first call is not safe among threads.
    each = threads // workers
    try:
        with (
            threadpool_limits(each, "blas"),  # It also undoes any limit that the items overlap in.
            ThreadPoolExecutor(workers, "", torch.set_num_threads, (each,)) as pool,
        ):
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)
