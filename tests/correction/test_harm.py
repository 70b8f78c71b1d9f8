"""A good scan is not made worse, and an oddity in one place spoils no other."""

import numpy as np
import pytest
import torch

from mrmend.core.filters import pool
from mrmend.core.head import intensity_scale
from mrmend.correction import check_scan
from mrmend.quality.exam import Exam
from mrmend.scans.io import read_scan
from mrmend.scans.volume import Volume


def test_good_scans_of_other_scanners_lose_their_shading_and_nothing_else(real_data, corrector):
    paths = [*real_data.glob("*_t1/*.nii.gz"), *real_data.glob("real_motion/sub*/*/*standard*.gz")]
    assert len(paths) >= 14
    for path in paths:
        repaired = corrector.repair(scan := read_scan(path), None)
        is_flat = any(word in path.name for word in ("colin", "flattened", "lebel", "standard"))
        assert set(repaired.done) <= (set() if is_flat else {"bias"}), path.name
        if repaired.done:
            shaded = repaired.after.volume * repaired.field
            torch.testing.assert_close(shaded, repaired.before.volume)
        else:
            assert repaired.result is scan


@pytest.mark.parametrize("value", [1e6, -1e6])
def test_a_hot_voxel_changes_only_itself(corrector, noisy, value):
    hot = noisy.voxels.copy()
    hot[30, 40, 45] = value
    result, plain = corrector(Volume(hot, noisy.affine))[0].voxels, corrector(noisy)[0].voxels
    assert result[30, 40, 45] == value
    assert np.count_nonzero(abs(result - plain) > 50) < 10


def test_the_noisy_air_of_an_mp2rage_is_not_the_brains_noise(real_data, corrector):
    scan = read_scan(real_data / "more_t1" / "aomic_philips_1mm_T1w.nii.gz")
    voxels = scan.voxels.clip(0, top := np.percentile(scan.voxels, 99.5))
    air = np.random.default_rng(0).uniform(0, top, voxels.shape).astype(np.float32)
    _, report = corrector(Volume(np.where(voxels < 0.06 * top, air, voxels), scan.affine))
    assert set(report["artifacts"]) <= {"bias"}  # The scan's own shading.


def test_noise_is_not_taken_for_shading(real_data, corrector):
    for path in sorted((real_data / "ixi").iterdir())[:3]:
        scan = read_scan(path).to_ras()
        clean = scan.voxels / intensity_scale(scan.voxels)
        real, imaginary = np.random.default_rng(0).normal(0, 0.05, (2, *clean.shape))
        volume = torch.from_numpy(np.hypot(clean + real, imaginary))
        assert corrector.network.repair(volume, scan.spacing, ["bias"], native=True)[1] == []


def test_the_figure_after_a_repair_is_measured_on_the_result(corrector, noisy):
    result, report = corrector(noisy)
    measured = check_scan(result)["noise"] * Exam.of(result).scale
    after = report["artifacts"]["noise"]["after"] * report["intensity_scale"]
    assert after == pytest.approx(measured, rel=0.01)


@pytest.mark.parametrize("factor", [0.5, 1.5])
def test_denoising_does_not_dim_a_lesion_of_three_voxels(real_data, corrector, factor):
    """6 mm across, at 2 mm. The same noise is added with and without it."""
    scan = read_scan(real_data / "other_t1" / "colin27_ch2_1mm_T1w.nii.gz").to_ras()
    well = pool(torch.from_numpy(scan.voxels / 110), [2] * 3).numpy()
    distance = np.linalg.norm(np.indices(well.shape).T - [58, 56, 52], axis=-1).T
    ball = distance <= 1.5
    real, imaginary = np.random.default_rng(0).normal(0, 0.13, (2, *well.shape))
    noisy = [np.hypot(v + real, imaginary) for v in (np.where(ball, well * factor, well), well)]
    (ill, report), (healthy, _) = (corrector(v, (2, 2, 2)) for v in noisy)
    assert report["artifacts"]["noise"]["repaired"]
    core = distance <= 1
    assert 0.9 < (ill - healthy)[core].mean() / (noisy[0] - noisy[1])[core].mean() < 1.1


def test_what_denoising_leaves_in_a_still_head_is_not_taken_for_motion(real_data, corrector):
    scan = read_scan(real_data / "other_t1" / "colin27_ch2_1mm_T1w.nii.gz").to_ras()
    still = scan.voxels / 110
    real, imaginary = np.random.default_rng(0).normal(0, 0.09, (2, *still.shape))
    result, report = corrector(Volume(np.hypot(still + real, imaginary).astype("f4"), scan.affine))
    assert (report["verdict"], list(report["artifacts"])) == ("improved", ["noise"])
    assert check_scan(result)["verdict"] == "good"
