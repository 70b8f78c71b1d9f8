import numpy as np
import pytest
import torch

from benchmarks.shading import figures, ours, scaled
from mrmend.brainmask.strip import strip
from mrmend.core.filters import pool
from mrmend.core.geometry import contiguous
from mrmend.mend.native.shading import flatten
from mrmend.quality.tissues import fit
from mrmend.scans.io import read_volume
from mrmend.scans.phantom import phantom

MM = (2.0, 2.0, 2.0)


def tensors(volume, brain):
    volume, brain = (torch.from_numpy(contiguous(each)) for each in (volume, brain > 0))
    return scaled(volume.float(), brain), brain


@pytest.fixture(scope="module")
def synthetic():
    scan, brain = phantom(2)
    return tensors(scan.voxels, brain)


def assert_meets_the_targets(found):
    assert found["coils"] < 3 and found["again"] < 2
    assert 90 < found["lesion"] < 110 and 90 < found["stroke"] < 110


def test_the_field_undoes_the_result_and_the_median_stays(synthetic):
    volume, brain = synthetic
    shaded = volume * torch.linspace(0.5, 1.5, volume.shape[2])
    before = shaded.clone()
    flat, field = flatten(shaded, fit(shaded, MM, brain))
    assert torch.equal(shaded, before) and flat.dtype == torch.float32
    assert torch.allclose(flat * field, shaded)
    assert flat[brain].median() == pytest.approx(float(shaded[brain].median()), rel=0.01)


def test_coils_agree_and_lesions_stay(synthetic):
    volume, brain = synthetic
    assert_meets_the_targets(figures(ours, volume, MM, brain))


def test_coils_agree_and_lesions_stay_in_a_real_head(real_data):
    names = ("IXI012.nii.gz", "IXI012_mask.nii.gz")
    scan, mask = (read_volume(real_data / "bet_reference" / name).to_ras() for name in names)
    volume, brain = tensors(scan.voxels, mask.voxels)
    assert fit(volume, scan.spacing, brain).is_shaded
    assert_meets_the_targets(figures(ours, volume, scan.spacing, brain))


def test_a_real_flat_head_is_left_alone_however_noisy(real_data):
    scan = read_volume(real_data / "more_t1/mne_flattened_1mm_T1w.nii.gz").to_ras()
    fine = tensors(scan.voxels, strip(scan).voxels)
    volume, brain = (pool(each.float(), (2, 2, 2)) for each in fine)
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal((2, *volume.shape), "f4"))
    for sigma in (0, 0.05, 0.1):
        noisy = torch.hypot(volume + sigma * noise[0], sigma * noise[1])
        assert not fit(noisy, MM, brain > 0.5).is_shaded
