"""The scanner style, against closed forms."""

import numpy as np
import pytest
import torch
from scipy import stats

from mrmend.artifacts import NAMES, corrupt, replay
from mrmend.artifacts.scanner import motion
from mrmend.artifacts.scanner.fields import phase_field

SPACING = (4.0, 4.0, 4.0)


@pytest.fixture(scope="module")
def clean(head):
    return torch.from_numpy(head.voxels / 950)


def scanner(name, **parameters):
    return [{"name": name, "style": "scanner", "phase": 5, **parameters}]


@pytest.mark.parametrize("name", NAMES)
def test_each_artifact_gives_a_magnitude_and_replays(clean, name):
    result, applied = corrupt(clean, SPACING, 3, [name], style="scanner")
    assert (result.dtype, result.shape) == (torch.float32, clean.shape)
    assert result.min() >= 0
    assert not torch.allclose(result, clean, atol=1e-4)
    assert torch.equal(replay(clean, SPACING, applied), result)


def test_noise_is_rician():
    noisy = replay(torch.full((30, 30, 30), 0.15), SPACING, scanner("noise", std=0.1, seed=0))
    assert stats.kstest(noisy.flatten(), stats.rice(1.5, scale=0.1).cdf).pvalue > 0.01


def test_a_spike_is_one_point_of_complex_kspace(clean):
    kspace = np.fft.fftshift(np.fft.fftn((clean * phase_field(clean, 5)).numpy()))
    position = [0.7, 0.2, 0.6]
    kspace[tuple((np.array(position) * clean.shape).astype(int))] += 0.1j * clean.numel()
    spike = scanner("spike", position=position, amplitude=0.1, angle=np.pi / 2)
    expected = np.abs(np.fft.ifftn(np.fft.ifftshift(kspace)))
    np.testing.assert_allclose(replay(clean, SPACING, spike), expected, atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_motion_takes_each_plane_of_kspace_from_its_own_pose(clean, axis, monkeypatch):
    size = clean.shape[axis]
    shifts = np.zeros((size, 3))
    shifts[:15] = [4.0, -8.0, 12.0]
    monkeypatch.setattr(motion, "trajectory", lambda *_: (np.zeros((size, 3)), shifts))
    image = (clean * phase_field(clean, 5)).numpy()
    still, moved = (
        np.fft.fftshift(np.fft.fftn(volume), axis)
        for volume in (image, np.roll(image, (1, -2, 3), (0, 1, 2)))
    )
    still.swapaxes(0, axis)[:15] = moved.swapaxes(0, axis)[:15]
    expected = np.abs(np.fft.ifftn(np.fft.ifftshift(still, axis)))
    result = replay(clean, SPACING, scanner("motion", axis=axis, amplitude=1.0, seed=0))
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_both_mixes_the_styles_and_picks_the_same_artifacts(clean):
    small = clean[::4, ::4, ::4]
    draws = [corrupt(small, SPACING, seed, ["noise"], style="both")[1][0] for seed in range(60)]
    assert 20 <= sum("style" in draw for draw in draws) <= 40
    for seed in range(10):
        first, second = (corrupt(small, SPACING, seed, style=s)[1] for s in ("torchio", "scanner"))
        assert [a["name"] for a in first] == [a["name"] for a in second]
