"""Whole pieces of work on a GPU, real or pretend; and `mrmend doctor`."""

import math

import pytest
import torch
from support import pretend_gpus, small_recipe

from mrmend.commands import trial
from mrmend.networks import REGISTRY
from mrmend.runtime import devices, host
from mrmend.scans.io import write_volume
from mrmend.training import loop
from mrmend.training.reconstruct import predict
from mrmend.training.weights import load_network


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(trial, "_SECONDS", 0)


@pytest.mark.cuda
def test_the_device_refuses_what_cuda_refuses():
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    assert (there * 2 + here.sum()).is_cuda
    assert not (there.cpu().is_cuda or here.is_cuda)
    for mistake in (
        lambda: there + here,
        lambda: here[there.long()],
        lambda: there[1:].numpy(),
        lambda: torch.nn.Linear(3, 1).cuda()(here),
        lambda: torch.rand(3, device="cuda", generator=torch.Generator()),
    ):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


@pytest.mark.cuda
@pytest.mark.parametrize("model", REGISTRY)
def test_each_model_trains_resumes_and_reconstructs(model, conformed, tmp_path, head):
    recipe = small_recipe(model, steps=1, validations=1, validation_draws=1)
    first = loop.Run(model, recipe, conformed, tmp_path)
    assert math.isfinite(first.step(0, 1e-3))
    first._checkpoint()
    summary = loop.Run(model, recipe, conformed, tmp_path).train()
    assert (summary["hardware"], summary["diverged"]) == (torch.cuda.get_device_name(), False)
    network, cube = load_network(tmp_path / loop.WEIGHTS).cuda(), head.voxels[8:40, 8:40, 8:40]
    assert predict(network, cube, torch.device("cuda")).shape == cube.shape


@pytest.mark.cuda
def test_check_runs_on_it(mrmend, tmp_path, head):
    write_volume(tmp_path / "head.nii", head)
    status, printed = mrmend(
        "check", tmp_path / "head.nii", "-o", tmp_path / "out", "--device", "cuda"
    )
    assert (status, "failed" in (tmp_path / "out/quality.tsv").read_text()) == (0, False), printed


@pytest.mark.cuda
def test_auto_passes_over_a_gpu_that_cannot_compute(monkeypatch, messages):
    def no_kernel(*given):
        raise RuntimeError("CUDA error: no kernel image is available")

    assert devices.choose_device("auto").type == "cuda"
    monkeypatch.setattr(torch, "conv3d", no_kernel)
    assert devices.choose_device("auto").type == "cpu"
    assert "no kernel image" in messages.text


@pytest.mark.cuda
def test_the_doctor_finds_a_gpu_whose_results_are_wrong(mrmend, monkeypatch):
    monkeypatch.setitem(trial._WORK, "A sum", lambda head: head + head.is_cuda)
    status, printed = mrmend("doctor")
    faults = [line for line in printed.splitlines() if line.startswith("GPU 0   FAULT")]
    assert (status, len(faults), printed.count("differs from the CPU's")) == (1, 1, 5), printed
    assert "A sum" in faults[0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_the_doctor_tells_what_is_absent_from_what_is_broken(mrmend, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(host, "installed_gpus", host.installed_gpus.__wrapped__)
    status, printed = mrmend("doctor")
    assert (status, printed.count(" absent "), printed.endswith("Ready.\n")) == (0, 4, True)
    (tmp_path / "conda").write_text("#!/bin/sh\necho conda 4.12.0\n")
    (tmp_path / "conda").chmod(0o755)
    for name, value in pretend_gpus(tmp_path, "0").items():
        monkeypatch.setenv(name, value)
    status, printed = mrmend("doctor")
    assert (status, "Not ready: 2 faults" in printed) == (1, True), printed
