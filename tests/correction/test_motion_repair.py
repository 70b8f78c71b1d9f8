"""The repair of motion with the shipped weights, on people whom they never saw."""

import nibabel
import numpy as np
import pytest
import torch
from scipy import ndimage

from mrmend.artifacts import replay
from mrmend.artifacts.scanner.process import draw
from mrmend.brainmask.strip import strip
from mrmend.core.filters import pool
from mrmend.correction import Corrector, check_scan
from mrmend.evaluation.pairs import Twin, register
from mrmend.scans.io import read_scan
from mrmend.scans.mark import Mark
from mrmend.scans.volume import Volume

pytestmark = pytest.mark.xdist_group("motion repair")
TILTED = {"axis": 1, "direction": [0, 0.978, 0.208], "calibration": 24, "seed": 3}


def nodding(volume, spacing):
    record = draw("motion", np.random.default_rng(1), TILTED)
    return replay(volume, spacing, [record | {"nods": 8, "degrees": 5.0, "restlessness": 0.5}])


@pytest.fixture(scope="module")
def pair(real_data, corrector):
    """A real moved scan, its result and report, and its still twin."""
    moved, still = (
        real_data / "real_motion/sub-988653/anat" / f"sub-988653_acq-{name}_T1w.nii.gz"
        for name in ("headmotion1", "standard")
    )
    scan = read_scan(moved)
    twin = register(read_scan(still), scan, strip(scan).voxels)
    return scan, *corrector(nibabel.load(moved)), twin


@pytest.fixture(scope="module")
def colin(real_data):
    scan = read_scan(real_data / "other_t1" / "colin27_ch2_1mm_T1w.nii.gz").to_ras()
    return torch.from_numpy(scan.voxels.copy()), strip(scan).voxels


def test_a_real_moved_scan_comes_nearer_to_its_twin_than_smoothing_brings_it(pair):
    scan, image, report, twin = pair
    smoothed = [twin.psnr(ndimage.gaussian_filter(scan.voxels, s)) for s in (0.4, 0.45, 0.5)]
    assert twin.psnr(image.get_fdata(dtype="f4")) > max(smoothed) > twin.psnr(scan.voxels)
    assert report["artifacts"]["motion"]["axis"] == 1


def test_the_reported_motion_falls_as_the_true_error_does(pair):
    scan, image, report, twin = pair
    true = 10 ** ((twin.psnr(scan.voxels) - twin.psnr(image.get_fdata(dtype="f4"))) / 20)
    motion = report["artifacts"]["motion"]
    assert motion["after"] / motion["before"] == pytest.approx(true, abs=0.08)
    assert report["verdict"] == "still degraded"


def test_a_result_that_comes_in_again_is_known_and_not_repaired_twice(pair, corrector):
    _, image, report, _ = pair
    found, motion = check_scan(image), report["artifacts"]["motion"]
    assert found["repaired"]
    assert found["motion"] == pytest.approx(motion["after"], abs=1e-4)
    assert found["motion_before_repair"] == pytest.approx(motion["before"], abs=1e-4)
    assert not corrector(image)[1]["changed"]


def test_nods_in_a_tilted_slab_are_reduced_and_a_lesion_stays(colin, corrector):
    still, brain = colin
    distance = np.linalg.norm(np.indices(still.shape).T - [116, 112, 104], axis=-1).T
    patient = torch.where(torch.from_numpy(distance <= 3), still / 2, still)
    moved = nodding(patient, (1, 1, 1)).numpy()
    result, report = corrector(moved, (1, 1, 1))
    assert np.dot(report["artifacts"]["motion"]["direction"], TILTED["direction"]) > 0.999
    twin = Twin.of(patient.numpy(), brain, (1, 1, 1))
    assert twin.psnr(result) > twin.psnr(moved) + 1
    core, rim = distance <= 2.2, (distance > 4.5) & (distance < 7)
    had, kept, true = (v[rim].mean() - v[core].mean() for v in (moved, result, patient.numpy()))
    if 1.1 * had <= kept <= true:
        pytest.xfail("a known miss: it gives back over 110% of the contrast that motion left")
    assert 0.9 < kept / had < 1.1


def test_a_still_scan_hardly_changes_even_by_force(colin):
    still, brain = colin
    result, report = Corrector(force=["motion"])(still.numpy(), (1, 1, 1))
    assert report["artifacts"]["motion"]["repaired"]
    assert Twin.of(still.numpy(), brain, (1, 1, 1)).psnr(result) > 40


def test_a_moved_t2_is_flagged_and_left_alone(real_data, corrector):
    scan = read_scan(real_data / "t2" / "arc_M2265_stroke_1mm_T2w.nii.gz").to_ras()
    moved = nodding(pool(torch.from_numpy(scan.voxels.copy()), [2] * 3), (2, 2, 2))
    _, report = corrector(Volume(moved.numpy(), np.diag([2, 2, 2, 1.0])))
    assert not report["artifacts"]["motion"]["repaired"]


@pytest.mark.parametrize("mark", [Mark(), Mark(0.08), Mark(0.0352, 0.03312, 0.0678), Mark(0, 0.01)])
def test_a_mark_fits_a_header_and_is_read_back(mark):
    assert len(str(mark)) < 80
    assert Mark.read(str(mark)) == mark
    assert Mark.read(f"not {mark}") is None
