"""A pretend CUDA device, so that the GPU's code paths run on a machine with none.

The arithmetic is the CPU's. A storage is only marked as being on the device, and whatever CUDA
refuses is refused: mixed devices, NumPy, and a generator of the wrong device. It says nothing of
kernels, memory, speed or NCCL, nor of what runs inside a backward pass.
"""

import threading
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda:0")
_STREAM = SimpleNamespace(is_capturing=lambda: False)
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_foreach_copy_", "grad"}
_SHAPE_ONLY = {"view_as", "expand_as", "reshape_as", "_parse_to", "backward", "is_same_size"}


def on_gpu(tensor):
    return not tensor.is_mkldnn and getattr(tensor.untyped_storage(), "on_gpu", False)


def is_cuda(device):
    return isinstance(device, int) or str(device).startswith("cuda")


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def placed(result, gpu):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = gpu
    return result


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_gpu = is_cuda(device)
        return generator

    def __init__(self, device="cpu"):
        super().__init__()


class PretendCuda(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self.attribute(func, args[0])
        if name in ("to", "cuda", "cpu") and isinstance(args[0], Tensor):
            return self.moved(name, *args, **kwargs)
        if name in _MAY_MIX | _SHAPE_ONLY:
            result = func(*args, **kwargs)
            return placed(result, on_gpu(tensors_in(args)[0])) if name == "grad" else result
        given = tensors_in(args, kwargs)
        gpu = any(map(on_gpu, given))
        if gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("device") is not None:
            gpu, kwargs["device"] = is_cuda(kwargs["device"]), "cpu"
            if name in ("as_tensor", "asarray"):
                return placed(func(*args, **kwargs).clone(), gpu)
        elif name.startswith("new_"):
            gpu = on_gpu(args[0])
        elif gpu:
            if name == "__setitem__" and not tensors_in(args[1]):
                given = []  # Assigning to a slice copies from any device.
            elif name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
                given = tensors_in(args[2:])  # A CPU's indices may pick from a GPU's tensor.
            if any(tensor.ndim and not on_gpu(tensor) for tensor in given):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if (random := kwargs.get("generator")) and getattr(random, "on_gpu", False) != gpu:
            raise RuntimeError(f"{name}: the generator is on another device")
        if gpu and name.startswith("conv") and torch.is_autocast_enabled("cpu"):
            func = partial(_in_bfloat16, func)
        result = func(*args, **kwargs)
        return placed(result, True) if gpu else result

    def attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if not on_gpu(tensor):
            return value
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, placed(value, True))

    def moved(self, name, tensor, *args, **kwargs):
        copy = kwargs.pop("copy", False)
        device, dtype, _, layout = (
            torch._C._nn._parse_to(*args, **kwargs) if name == "to" else (name, None, None, None)
        )
        if args and isinstance(args[0], Tensor):
            device = CUDA if on_gpu(args[0]) else "cpu"
        gpu = on_gpu(tensor) if device is None else is_cuda(device)
        options = {"memory_format": layout} if layout else {}
        result = tensor.to(dtype or tensor.dtype, copy=copy or gpu != on_gpu(tensor), **options)
        return placed(result, gpu)


def _in_bfloat16(convolution, *args, **kwargs):
    """As a GPU does it, with sums in float32. Most CPUs emulate bfloat16 far more slowly."""
    rounded = [each.bfloat16().float() if isinstance(each, Tensor) else each for each in args]
    with torch.autocast("cpu", enabled=False):
        return convolution(*rounded, **kwargs).bfloat16()


def _as_cpu(function):
    """The CPU's autocast stands in for the GPU's."""

    def stand_in(*args, **kwargs):
        args = ["cpu" if isinstance(each, str) and each == "cuda" else each for each in args]
        return function(*args, **kwargs)

    return stand_in


@contextmanager
def pretending():
    """Within this, there is one GPU, in this thread and in those that it starts."""
    run = threading.Thread.run
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "is_bf16_supported": True,
        "get_device_name": "Pretend GPU",
        "get_device_properties": SimpleNamespace(total_memory=2**33, major=9, minor=0),
        "max_memory_allocated": 0,
        "is_current_stream_capturing": False,
        "synchronize": None,
        "get_rng_state": torch.get_rng_state(),
        "set_rng_state": None,
    }
    with pytest.MonkeyPatch.context() as patch, PretendCuda():
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, partial(lambda own, *_, **__: own, answer))
        patch.setattr(torch.accelerator, "current_stream", lambda: _STREAM)
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch.autocast, "__init__", _as_cpu(torch.autocast.__init__))
        for name in ("is_autocast_enabled", "get_autocast_dtype"):
            patch.setattr(torch, name, _as_cpu(getattr(torch, name)))

        def run_pretending(thread):
            with PretendCuda():
                run(thread)

        patch.setattr(threading.Thread, "run", run_pretending)
        yield
