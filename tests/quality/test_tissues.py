import functools

import numpy as np
import pytest
import torch
from scipy import ndimage

from mrmend.artifacts import bias
from mrmend.quality.tissues import fit
from mrmend.scans.phantom import phantom

MM = (2.0, 2.0, 2.0)


@functools.cache
def flat_head(contrast="T1"):
    scan, brain = phantom(1, contrast=contrast)
    volume = torch.from_numpy((scan.voxels / np.percentile(scan.voxels[brain], 90)).astype("f4"))
    brain = torch.from_numpy(brain)
    return volume / fit(volume, MM, brain).log_field().exp(), brain


def torchio_field(volume, seed):
    return bias.log_field(volume, **bias.draw(np.random.default_rng(seed), [-1, 1], 3))


@pytest.mark.parametrize("contrast", ["T1", "T2"])
def test_a_strong_field_is_found_in_any_contrast(contrast):
    volume, brain = flat_head(contrast)
    truth = torchio_field(volume, 0)
    tissues = fit(volume * truth.exp(), MM, brain)
    field = tissues.log_field()
    assert truth[brain].std() > 0.2 and tissues.is_shaded
    assert (field - truth)[brain].std() < 0.02
    assert abs(field[brain].mean()) < 0.01
    assert tissues.strength == pytest.approx(float(truth[brain].std()), rel=0.05)


@pytest.mark.parametrize(("contrast", "order"), [("T1", [0, 1, 2]), ("T2", [2, 1, 0])])
def test_the_tissues_are_named_rightly(contrast, order):
    volume, brain = flat_head(contrast)
    tissues = fit(volume, MM, brain)
    assert np.argsort(tissues.levels).tolist() == order
    assert tissues.contrast == pytest.approx({"T1": 440 / 680, "T2": 330 / 480}[contrast], abs=0.08)


def test_lost_contrast_is_measured():
    volume, brain = flat_head()
    assert fit(volume.clamp(max=0.65), MM, brain).contrast > 0.92


def test_the_field_is_tame_and_smooth_outside_the_brain():
    volume, brain = flat_head()
    field = fit(volume * torchio_field(volume, 1).exp(), MM, brain).log_field()
    assert field[brain].min() - 0.1 < field.min() and field.max() < field[brain].max() + 0.1
    assert max(field.diff(dim=axis).abs().max() for axis in range(3)) < 0.12


def test_noise_is_not_shading():
    volume, brain = flat_head()
    real, imaginary = 0.1 * torch.randn(2, *volume.shape, generator=torch.manual_seed(0))
    tissues = fit(torch.hypot(volume + real, imaginary), MM, brain)
    assert not tissues.is_shaded and tissues.strength < 0.04


@pytest.mark.parametrize("change", [ndimage.binary_dilation, ndimage.binary_erosion])
def test_the_edge_of_the_mask_does_not_matter(change):
    volume, brain = flat_head()
    loose = torch.from_numpy(change(brain.numpy(), iterations=2))
    assert fit(volume * brain, MM, loose).strength < 0.02


@pytest.mark.parametrize("planes", [np.s_[70:78], np.s_[::3], np.s_[72:73]])
def test_slabs_and_thick_slices(planes):
    volume, brain = (whole[:, :, planes] for whole in flat_head())
    ramp = torch.linspace(-0.5, 0.5, volume.shape[1])[:, None].expand(volume.shape)
    thickness = 6.0 if volume.shape[2] != 8 else 2.0
    field = fit(volume * ramp.exp(), (2.0, 2.0, thickness), brain).log_field()
    assert field.shape == volume.shape and (field - ramp)[brain].std() < 0.03


def test_too_little_brain_gives_none():
    volume, brain = flat_head()
    assert fit(volume, MM, torch.zeros_like(brain)) is None
    assert fit(torch.zeros_like(volume), MM, brain) is None
    assert fit(volume[40:50, 50:60, 60:70], MM, brain[40:50, 50:60, 60:70]) is None


def test_a_uniform_block_and_a_hot_voxel_are_not_shaded():
    block = torch.ones(40, 40, 40)
    assert fit(block, MM, block > 0).strength < 1e-3
    volume, brain = flat_head()
    hot = volume.clone()
    hot[38:41, 58:61, 76:79] = 1000
    assert fit(hot, MM, brain).strength < 0.01
