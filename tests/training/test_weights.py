"""The writer of safetensors files, against the library's reader."""

import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from mrmend.training.weights import write_tensors

PEAK = """
import resource, sys, torch
from mrmend.runtime.devices import resident_mb
from mrmend.training.weights import write_tensors
shape, layout = (64, 64, 8, 8, 8), torch.channels_last_3d
tensors = {str(n): torch.empty(shape, memory_format=layout).fill_(n) for n in range(24)}
before = resident_mb(resource.RUSAGE_SELF)
write_tensors(sys.argv[1], "checkpoint", tensors, {})
print(resident_mb(resource.RUSAGE_SELF) - before)
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_every_kind_of_tensor_comes_back(tmp_path, device):
    values = torch.arange(-20.0, 100).view(2, 3, 4, 5)
    types = ["bool", "uint8", "int8", "int32", "int64", "half", "bfloat16", "double", "cfloat"]
    tensors = {name: values[0, 0, :3, :3].abs().to(getattr(torch, name)) for name in types}
    tensors |= {"turned": values.to(memory_format=torch.channels_last), "strided": values[..., 2]}
    tensors |= {"scalar": values.sum(), "empty": values[:0], "é": values.clone().requires_grad_()}
    path = tmp_path / "file.safetensors"
    write_tensors(path, "weights", {name: t.to(device) for name, t in tensors.items()}, {})
    torch.testing.assert_close(load_file(path), tensors, rtol=0, atol=0)


def test_writing_takes_the_memory_of_one_tensor_and_not_of_all(tmp_path):
    """Each of the 24 has 8 MB."""
    command = [sys.executable, "-c", PEAK, tmp_path / "file.safetensors"]
    assert float(subprocess.check_output(command)) < 30
