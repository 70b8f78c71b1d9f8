import json

import numpy as np
import pytest
import torch

from mrmend.artifacts import DEFAULTS, NAMES, corrupt, replay
from mrmend.artifacts.settings import choose
from mrmend.core.errors import MrmendError

SPACING = (2.0, 3.0, 4.0)


@pytest.fixture
def volume():
    return torch.rand(12, 14, 16, generator=torch.Generator().manual_seed(0))


def test_artifacts_are_independent_with_probability_one_eighth():
    chosen = np.array([np.isin(NAMES, choose(seed, DEFAULTS)) for seed in range(8000)])
    np.testing.assert_allclose(chosen.mean(axis=0), 1 / 8, atol=0.015)
    np.testing.assert_allclose(np.corrcoef(chosen.T), np.eye(8), atol=0.04)
    assert (~chosen.any(axis=1)).mean() == pytest.approx((7 / 8) ** 8, abs=0.02)


def test_probabilities_come_from_the_settings(volume):
    settings = {name: {**DEFAULTS[name], "probability": float(name == "blur")} for name in NAMES}
    assert [a["name"] for a in corrupt(volume, SPACING, 5, settings=settings)[1]] == ["blur"]


@pytest.mark.parametrize("seed", range(12))
def test_a_draw_is_reproducible_recorded_and_leaves_its_input_alone(volume, seed):
    before, state = volume.clone(), torch.get_rng_state()
    result, applied = corrupt(volume, SPACING, seed)
    assert torch.equal(result, corrupt(volume, SPACING, seed)[0])
    assert torch.equal(result, replay(volume, SPACING, json.loads(json.dumps(applied))))
    assert torch.equal(result, volume) == (not applied)
    result.zero_()
    assert torch.equal(volume, before)
    assert torch.equal(torch.get_rng_state(), state)


def test_only_applies_exactly_those_in_the_fixed_order(volume):
    _, applied = corrupt(volume, SPACING, 0, only=["ghosting", "gamma", "spike"])
    assert [artifact["name"] for artifact in applied] == ["gamma", "spike", "ghosting"]
    assert corrupt(volume, SPACING, 3, only=[])[1] == []


def test_layout_type_and_autocast_do_not_matter(volume):
    expected, _ = corrupt(volume, SPACING, 1, NAMES)
    with torch.autocast("cpu"):
        odd = volume.double().permute(2, 1, 0).contiguous().permute(2, 1, 0).requires_grad_()
        assert torch.equal(corrupt(odd, np.array(SPACING), np.int64(1), NAMES)[0], expected)


def test_one_nan_does_not_spread(volume):
    volume[3, 3, 3] = torch.nan
    assert corrupt(volume, SPACING, 0, NAMES)[0].isfinite().all()


def test_bad_arguments_are_named(volume):
    with pytest.raises(MrmendError, match="Did you mean 'motion'"):
        corrupt(volume, SPACING, 0, ["moton"])
    with pytest.raises(MrmendError, match="3D"):
        corrupt(volume[None], SPACING, 0)
    with pytest.raises(MrmendError, match="voxel sizes"):
        corrupt(volume, (1, 0, 1), 0)
