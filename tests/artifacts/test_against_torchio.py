"""TorchIO draws the parameters and applies them; our simulator replays its record."""

import inspect

import numpy as np
import pytest
import torch
import torchio
from scipy import stats

from mrmend.artifacts import DEFAULTS, NAMES, corrupt, replay
from mrmend.artifacts.motion import voxel_map
from mrmend.artifacts.reference import _TRANSFORMS, corrupt_with_torchio
from mrmend.artifacts.resampling import resample, resample_with_torch
from mrmend.artifacts.settings import strengths

GRIDS = [
    ((21, 26, 31), (1.0, 1.5, 2.2)),
    ((40, 18, 34), (2.0, 3.0, 0.8)),
    ((16, 16, 16), (4.0,) * 3),
]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def volume_of(shape, seed, lowest=0.0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed)) + lowest


def assert_equal_to_rounding(actual, expected):
    torch.testing.assert_close(
        actual.cpu(), expected, rtol=0, atol=1e-5 * float(expected.abs().max())
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("name", [name for name in NAMES if name != "noise"])
def test_each_artifact_equals_torchio(name, shape, spacing, device):
    for seed, lowest in enumerate([0, 0, 0.2, -0.5, -0.1]):
        volume = volume_of(shape, seed, lowest)
        expected, applied = corrupt_with_torchio(volume, spacing, seed, [name])
        assert_equal_to_rounding(replay(volume.to(device), spacing, applied), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_at_other_strengths_equals_torchio(seed):
    changes = {
        "spike": {"num_spikes": [3, 3]},
        "motion": {"num_transforms": 4},
        "bias": {"order": 2},
    }
    settings = {name: {**DEFAULTS[name], **changes.get(name, {})} for name in NAMES}
    (shape, spacing), only = GRIDS[seed], [name for name in NAMES if name != "noise"]
    volume = volume_of(shape, seed)
    expected, applied = corrupt_with_torchio(volume, spacing, seed, only, settings)
    assert_equal_to_rounding(replay(volume, spacing, applied), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_noise_has_torchios_distribution(device):
    zeros, record = torch.zeros(30, 30, 30), {"name": "noise", "mean": 0.1, "std": 0.2, "seed": 1}
    expected = torchio.Noise(0.1, 0.2, seed=2)(zeros[None])
    actual = replay(zeros.to(device), (1, 1, 1), [record]).cpu()
    assert stats.ks_2samp(actual.ravel(), expected.ravel()).pvalue > 0.01


@pytest.mark.parametrize("name", NAMES)
def test_parameters_are_drawn_as_torchio_draws_them(name):
    volume = volume_of((10, 10, 10), 0)
    ours, theirs = (
        [simulate(volume, (8.0,) * 3, seed, [name])[1][0] for seed in range(120)]
        for simulate in (corrupt, corrupt_with_torchio)
    )
    assert ours[0].keys() == theirs[0].keys()
    for key in ours[0].keys() - {"name", "seed"}:
        a, b = (np.ravel([record[key] for record in records]) for records in (ours, theirs))
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 0.001, key


@pytest.mark.parametrize("name", NAMES)
def test_default_strengths_are_torchios(name):
    defaults = inspect.signature(_TRANSFORMS[name][0]).parameters
    for key, value in strengths(DEFAULTS, name).items():
        default = defaults[key].default
        assert value in (
            default,
            list(default) if isinstance(default, tuple) else [-default, default],
        )


def test_the_gpu_resampler_equals_the_cpu_one():
    shape, spacing = GRIDS[0]
    volume, move = volume_of(shape, 0), voxel_map(shape, spacing, [7, -9, 4], [3, -6, 5])
    assert_equal_to_rounding(resample_with_torch(volume, move, -1.0), resample(volume, move, -1.0))
