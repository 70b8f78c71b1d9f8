"""The detectors' weights on real scans, and on faults in real heads that they never saw."""

import numpy as np
import pytest
import torch
from support import read_tsv

from mrmend.artifacts import replay
from mrmend.artifacts.scanner.process import draw
from mrmend.artifacts.scanner.scene import draw_protocol
from mrmend.brainmask.strip import strip
from mrmend.correction import check, check_scan
from mrmend.quality.exam import Exam
from mrmend.scans.io import read_scan
from mrmend.scans.reader import read_input
from mrmend.scans.volume import Volume

pytestmark = pytest.mark.xdist_group("checked heads")


@pytest.fixture(scope="module")
def philips(real_data):
    return read_input(real_data / "dicom/philips_classic_1mm.zip").to_ras()


@pytest.fixture(scope="module")
def exam(philips):
    return Exam.of(philips)


def spoiled(exam, *faults, **protocol):
    random = np.random.default_rng(0)
    protocol = draw_protocol(random) | {"axis": 1, "direction": [0, 1, 0], "readout": 2} | protocol
    records = [draw(name, random, protocol) | fixed for name, fixed in faults]
    return check_scan(replay(exam.volume, exam.spacing, records), exam.spacing)


def test_people_who_nodded_are_flagged_and_score_above_their_still_scans(real_data, tmp_path):
    check(real_data / "real_motion", tmp_path)
    rows = read_tsv(tmp_path / "quality.tsv")
    stills = {row["subject"]: row for row in rows if "standard" in row["scan"]}
    moved = [row for row in rows if "headmotion" in row["scan"]]
    assert len(moved) == 4
    for row in moved:
        assert float(row["motion"]) > float(stills[row["subject"]]["motion"])
        assert (row["reasons"], row["motion_axis"], row["best_run"]) == ("motion", "y", "false")
    assert stills["sub-988653"]["verdict"] == "good"
    # The DICOM header of this person's scans gives the slab's tilt.
    tilts = [float(row["motion_tilt"]) for row in moved if row["subject"] == "sub-988653"]
    assert tilts == pytest.approx([11.6] * 2, abs=1.5)


def test_still_scans_of_other_scanners_are_good(real_data, philips):
    paths = ["other_t1/colin27_ch2_1mm_T1w.nii.gz", "more_t1/arc_stroke_1mm_T1w.nii.gz"]
    for scan in (philips, *(read_scan(real_data / path) for path in paths)):
        assert check_scan(scan)["reasons"] == []


def test_the_brain_is_where_bet_finds_it(philips, exam):
    ours, theirs = exam.brain.numpy(), strip(philips).voxels
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.93


def test_the_spoiled_planes_and_the_tilt_are_found(exam, monkeypatch):
    def poses(numbers, *_, **__):
        nodding = (np.abs(np.abs(numbers - 3) - 40) < 3)[:, None]
        return nodding * np.array([0, 2.0, 2, 4, 0, 0]), np.zeros((len(numbers), 3))

    monkeypatch.setattr("mrmend.artifacts.scanner.motion.shot_poses", poses)
    direction = [0, np.cos(0.15), np.sin(0.15)]
    found = spoiled(exam, ("motion", {}), direction=direction)["details"]["motion"]
    assert found["direction"] == pytest.approx(direction, abs=0.015)
    assert found["planes"]
    assert all(34 / 256 < low < high < 47 / 256 for low, high in found["planes"])


@pytest.mark.parametrize(
    ("faults", "sigma"),
    [
        ([("noise", {"std": 0.09, "unevenness": 1.0})], 0.09),
        (
            [
                ("noise", {"std": 0.18, "unevenness": 0}),
                ("interpolation", {"shares": [1, 0.5, 0.5]}),
            ],
            0.09,
        ),
        ([("noise", {"std": 0.09, "unevenness": 0}), ("zeroed_air", {})], 0.09),
    ],
)
def test_noise_is_right_when_it_is_uneven_or_interpolated_or_has_no_air(exam, faults, sigma):
    found = spoiled(exam, *faults)
    assert found["noise"] == pytest.approx(sigma, rel=0.2)
    assert "motion" not in found["reasons"]


def test_wrap_thick_slices_and_a_cut_vertex_are_named(exam):
    assert "wrap" in spoiled(exam, ("wrap", {"beyond": [-3, 45]}))["reasons"]
    assert spoiled(exam, ("anisotropy", {"axis": 2, "downsampling": 4}))["reasons"] == [
        "anisotropy"
    ]
    top = int(exam.brain.any(0).any(0).nonzero().max()) - 18
    found = check_scan(exam.volume[:, :, :top], exam.spacing)
    assert found["reasons"] == ["coverage"]
    assert found["coverage"] == pytest.approx(
        float(exam.brain[:, :, top:].sum() / exam.brain.sum()), rel=0.5
    )


def test_what_holds_no_brain_is_not_good():
    noise = torch.rand(60, 60, 60, generator=torch.manual_seed(0)).numpy()
    noise[15:45, 15:45, 28:32] += 20
    assert check_scan(Volume(noise, np.diag([2.0, 2, 2, 1])))["verdict"] == "bad"
