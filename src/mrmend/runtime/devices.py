"""Choose the device and the precision, and say what they were."""

import logging
import resource
import sys
from functools import cache

import torch

from mrmend.core.errors import MrmendError
from mrmend.runtime.host import processor

_warn_once = cache(logging.getLogger(__name__).warning)


def best_device(index: int = 0) -> torch.device:
    """The GPU of this number if it can compute, and otherwise the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if cause := fault(gpu := torch.device("cuda", index)):
        _warn_once(f"torch {torch.__version__} cannot use the GPU, so the CPU is used: {cause}")
        return torch.device("cpu")
    return gpu


def fault(device: str | torch.device) -> str | None:
    """Why a small kernel fails there, if it does. Torch lists GPUs that it has no kernels for."""
    try:
        ones = torch.ones(1, 2, 3, 3, 3, device=device)
        torch.conv3d(ones, ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).splitlines()[0]
    return None


def choose_device(name: str | torch.device | None) -> torch.device:
    """The device that a user names, such as `cpu` or `cuda:1`; for None or `auto`, the best."""
    if name in (None, "auto"):
        return best_device()
    if cause := fault(name or ""):
        raise MrmendError(f"Cannot use the device '{name}': {cause}")
    return torch.device(name or "")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes natively, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def describe(device: torch.device) -> str:
    """The device's name for a table. A CPU's ends with its number of threads."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{processor()}, {torch.get_num_threads()} threads"


def peak_memory_mb(device: torch.device) -> float:
    """The most that tensors took on a GPU; on a CPU, the most that the whole process took."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    return resident_mb(resource.RUSAGE_SELF)


def resident_mb(whose: int) -> float:
    """The most memory that this process took, or the largest of its finished children."""
    return resource.getrusage(whose).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
