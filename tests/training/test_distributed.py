"""Several processes on one model, and several jobs on one machine's GPUs."""

import errno
import multiprocessing
import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from support import small_recipe

from mrmend.core.errors import MrmendError
from mrmend.runtime import gpus
from mrmend.training import distributed, store
from mrmend.training.loop import Run


@pytest.fixture
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def gradients(run):
    return {n: p.grad for n, p in run.trainer.objective.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("model", ["g2l", "bicyclegan", "mend"])
def test_two_processes_give_the_gradients_of_one(model, conformed, tmp_path, on_the_cpu):
    recipe = small_recipe(model, accumulation=4, mixed_precision=False, clip=0)
    one, two = (Run(model, recipe, conformed, tmp_path, processes=count) for count in (1, 2))
    others = set(multiprocessing.active_children())
    with distributed.workers(two.for_rank, 2, two.trainer.objective) as order:
        for step in range(2):
            one.step(step, 0.0)
            two.step(step, 0.0, order(step, 0.0))
            alone, together = map(gradients, (one, two))
            assert sum(gradient.abs().sum() for gradient in alone.values()) > 0
            torch.testing.assert_close(together, alone, rtol=1e-3, atol=1e-5)
        workers = set(multiprocessing.active_children()) - others
    assert [worker.exitcode for worker in workers] == [0]  # It left the group, and was not killed.
    counted = [run.trainer.objective.statistics() for run in (one, two)]
    torch.testing.assert_close(*counted, rtol=0.01, atol=0)


def test_two_processes_train_to_the_same_weights(conformed, tmp_path, on_the_cpu):
    recipe = small_recipe("g2l", accumulation=2, mixed_precision=False, learning_rate=1e-4)
    one, two = (store.trained("g2l", recipe, conformed, tmp_path / f"{n}", None, n) for n in (1, 2))
    assert two["hardware"].endswith("× 2")
    weights = [load_file(summary["weights"]) for summary in (one, two)]
    assert two["validation_psnr"] == pytest.approx(one["validation_psnr"], abs=1e-3)
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)


def test_jobs_get_different_gpus_and_a_killed_job_frees_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = (
        "from mrmend.runtime.gpus import claimed\n"
        "with claimed(['4', '5', '6'], 1) as own: print(*own, flush=True), input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, **pipes) as other:
        assert other.stdout.readline() == "4\n"
        with gpus.claimed(["4", "5", "6"], 2) as own:
            assert own == ["5", "6"]
        other.kill()
        with gpus.claimed(["4", "5", "6"], 3) as own:
            assert own == ["4", "5", "6"]


def test_a_gpu_is_given_where_the_file_system_has_no_locks(tmp_path, monkeypatch, messages):
    def flock(*given):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("fcntl.flock", flock)
    with gpus.claimed(["4", "5"], 1) as own:
        assert (own, "may share GPU 4" in messages.text) == (["4"], True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_job_that_cannot_use_its_gpu_stops(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("MRMEND_MACHINE", '{"strict": true}')
    with pytest.raises(MrmendError, match="asked for 1 GPU"), gpus.using(1):
        pass
