"""The shipped networks' training, for a few steps on synthetic heads."""

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from mrmend.kspace.unrolled import Unrolled
from mrmend.mend.networks.steadier import Steadier
from mrmend.pretraining.__main__ import app
from mrmend.pretraining.heads import Head, heads_in, prepare
from mrmend.pretraining.inspection import Inspecting
from mrmend.pretraining.outlines import Outlining
from mrmend.pretraining.steadying import Steadying
from mrmend.pretraining.unrolling import Unrolling
from mrmend.quality.networks import Inspector, Outliner
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
from mrmend.training.weights import load_network, read_tensors

pytestmark = pytest.mark.xdist_group("pretraining")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("pretraining")
    for seed in range(2):
        write_volume(root / f"head{seed}.nii", phantom(seed, voxel_mm=3)[0])
        prepare(root / f"head{seed}.nii", root / "heads")
    return root / "heads"


def test_a_run_writes_weights_that_say_what_they_were_trained_on(folder, tmp_path):
    output = tmp_path / "outliner.safetensors"
    options = ["--minutes", "0.01", "--hold-out", "head1", "--sizes", '{"widths": [4, 4, 4]}']
    done = CliRunner().invoke(app, ["train", "outliner", str(folder), "-o", str(output), *options])
    assert done.exit_code == 0, done.output
    (training,) = read_tensors(output, "weights")[1]["training"]
    assert (training["heads"], training["steps"] > 0) == (["head0"], True)
    assert load_network(output)(torch.rand(1, 8, 8, 8)).shape == (1, 3, 8, 8, 8)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Inspecting(Inspector((4, 4, 4, 4)), 1),
        lambda: Outlining(Outliner((4, 4)), 1),
        lambda: Steadying(Steadier((4, 4), 2), 1, side=16, boost=1),
        lambda: Unrolling(Unrolled((4, 4)), 1, side=24, rounds=2),
    ],
)
def test_a_lesson_reaches_every_weight(folder, make):
    head, random, lesson = (
        Head.read(heads_in(folder)[0], torch.device("cpu")),
        np.random.default_rng(1),
        make(),
    )
    with torch.no_grad():
        batch = lesson.batch([lesson.draw(lambda _: head, random)], random)
    lesson(batch)[0].value.backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in lesson.parameters())
