import json

import nibabel
import numpy as np
import pytest
from support import save, save_dicom

from mrmend.cli import spread_lists
from mrmend.scans.io import read_volume, write_volume


@pytest.fixture
def scan(tmp_path, head):
    write_volume(tmp_path / "head.nii.gz", head)
    return tmp_path / "head.nii.gz"


def test_corrupt_keeps_the_grid_and_scale_and_records_its_draw(scan, head, tmp_path, mrmend):
    status, printed = mrmend(
        "corrupt", scan, "-o", tmp_path / "o.nii", "--only", "noise", "--seed", "3"
    )
    record = json.loads((tmp_path / "o_artifacts.json").read_text())
    result = read_volume(tmp_path / "o.nii")
    assert (status, "noise" in printed) == (0, True)
    assert np.array_equal(result.affine, head.affine)
    expected = record["artifacts"][0]["std"] * np.percentile(head.voxels, 99.9)
    assert (result.voxels - head.voxels).std() == pytest.approx(expected, rel=0.02)


def test_corrupt_gives_one_result_however_the_scan_is_stored(scan, tmp_path, mrmend):
    turned = nibabel.load(scan).as_reoriented([[1, -1], [2, 1], [0, -1]])
    turned.to_filename(tmp_path / "turned.nii")
    for source, output in ((scan, "a.nii"), (tmp_path / "turned.nii", "b.nii")):
        assert (
            mrmend("corrupt", source, "--only", "motion", "noise,bias", "-o", tmp_path / output)[0]
            == 0
        )
    first, second = (read_volume(tmp_path / name) for name in ("a.nii", "b.nii"))
    assert np.array_equal(second.affine, turned.affine)
    assert np.array_equal(second.to_ras().voxels, first.voxels)


def test_strip_writes_a_mask_on_the_scans_grid(scan, head, tmp_path, mrmend):
    assert mrmend("strip", scan, "-o", tmp_path / "new folder" / "m.nii.gz")[0] == 0
    mask = nibabel.load(tmp_path / "new folder" / "m.nii.gz")
    assert (mask.shape, mask.get_data_dtype()) == (head.voxels.shape, np.uint8)
    assert 1200 < mask.get_fdata().sum() * 0.064 < 1900


def test_a_dicom_series_is_a_scan_too(tmp_path, mrmend):
    save_dicom(tmp_path / "series")
    assert (
        mrmend("corrupt", tmp_path / "series", "-o", tmp_path / "o.nii", "--only", "blur")[0] == 0
    )
    assert read_volume(tmp_path / "o.nii").voxels.size == 12 * 14 * 16


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("corrupt a.nii -o a.nii", "never overwritten"),
        ("strip a.nii -o link.nii", "never overwritten"),
        ("corrupt a.nii -o b.png", ".nii or .nii.gz"),
        ("corrupt a.nii -o b.nii --only blurr", "Did you mean 'blur'"),
        ("corrupt gone.nii -o b.nii", "'gone.nii': there is no such file"),
        ("corrupt a.nii -o a.nii/b.nii", "a.nii"),
        ("strip a.nii -o b.nii --engine bet", "builtin, fsl"),
        ("convert gone -o out", "no folder"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(arguments, cause, tmp_path, monkeypatch, mrmend):
    monkeypatch.chdir(tmp_path)
    content = save(tmp_path / "a.nii").read_bytes()
    (tmp_path / "link.nii").symlink_to("a.nii")
    status, printed = mrmend(*arguments.split())
    assert (status, cause in printed) == (1, True)
    assert {path.name for path in tmp_path.iterdir()} == {"a.nii", "link.nii"}
    assert (tmp_path / "a.nii").read_bytes() == content


def test_lists_may_come_before_the_scan(scan):
    spread = spread_lists(["--only", "a", "b,c", str(scan), "--seed", "1"])
    assert spread == ["--only", "a", "--only", "b", "--only", "c", str(scan), "--seed", "1"]
