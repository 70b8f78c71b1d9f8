"""Choose the device and precision, and set a network up to run fast and small on them."""

import ctypes
import platform
import resource
import sys
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from mrmend.core.machine import processor
from mrmend.training.convolution import Convolution, convolve

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def best_device(index: int = 0) -> torch.device:
    return torch.device(f"cuda:{index}" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes natively, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{processor()}, {torch.get_num_threads()} threads"


def peak_memory_mb(device: torch.device) -> float:
    """The most that tensors took on a GPU; on a CPU, the most that the whole process took."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def reuse_freed_memory() -> None:
    """Make glibc keep freed blocks, or every large CPU tensor is paged in afresh at every step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def place(module: nn.Module, device: torch.device) -> None:
    """Move `module` to `device`. On a CPU, make its convolutions safe and quick."""
    module.to(device)
    for layer in module.modules() if device.type == "cpu" else []:
        if isinstance(layer, Convolution):
            layer.forward = partial(convolve, layer)  # type: ignore[method-assign]


def checkpoint_activations(module: nn.Module, network: nn.Module) -> None:
    """Recompute, and do not store, the activations inside each of the network's `blocks`.

    A network with no such attribute has its top-level layers recomputed.
    """
    kinds = getattr(network, "blocks", None)
    if isinstance(kinds, tuple):
        blocks = [layer for layer in module.modules() if isinstance(layer, kinds)]
    else:
        blocks = [layer for layer in network.children() if any(True for _ in layer.parameters())]
    for block in blocks:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
