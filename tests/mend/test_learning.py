"""Mend's networks learn from their samples."""

import pytest
import torch
from support import small_recipe

from mrmend.artifacts import corrupt
from mrmend.mend.networks.bias_estimator import BiasEstimator
from mrmend.scans.conform import conform
from mrmend.training.loop import Run


def test_the_bias_estimator_still_learns_when_it_trusts_no_region():
    torch.manual_seed(0)
    estimator = BiasEstimator(8, attention=0)
    estimator.stem.weight.data.mul_(1e4)
    estimator.head.bias.data[1] = -1e3
    coefficients = estimator(torch.rand(1, 64, 64, 64) + torch.linspace(0, 1, 64))
    assert 0.01 < coefficients[0, 1:].abs().max() < 10
    assert torch.autograd.grad(coefficients.square().sum(), estimator.head.weight)[0][0].any()


def test_the_bias_estimator_learns(conformed, tmp_path):
    recipe = small_recipe("mend", objective={"varied": False, "only": "fields"})
    run = Run("mend", recipe, conformed, tmp_path)
    losses = [run.step(step, 2e-3 * min(1, (step + 1) / 10)) for step in range(80)]
    first, last = (torch.tensor(part).mean().mul(5).exp() for part in (losses[:15], losses[-15:]))
    assert last < 0.5 * first  # These are RMS errors of the log field.


@pytest.mark.parametrize("steps", [1, 25])
def test_a_short_training_makes_no_scan_worse(conformed, tmp_path, head, steps):
    run = Run("mend", small_recipe("mend", steps=steps, validation_draws=1), conformed, tmp_path)
    run.train()
    clean = torch.from_numpy(conform(head, 64).voxels.copy())
    for seed, names in enumerate([[], ["bias"], ["bias"], ["gamma"], ["noise"], ["bias", "noise"]]):
        spoiled = corrupt(clean, (4, 4, 4), seed, names)[0]
        result = run.trainer.network.repair(spoiled, (4, 4, 4))[0]
        assert (result - clean).norm() <= (spoiled - clean).norm()
