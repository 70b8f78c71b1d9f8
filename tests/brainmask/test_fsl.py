import os
import tempfile

import numpy as np
import pytest
import scripted_fsl

from mrmend.brainmask.strip import neck_plane
from mrmend.scans.io import read_volume, write_volume


@pytest.fixture
def strip_with_fsl(tmp_path, monkeypatch, head, mrmend):
    """The scan has a space in its path, and a twin with the other extension."""
    monkeypatch.setenv("PATH", f"{scripted_fsl.install(tmp_path / 'fsl')}:{os.environ['PATH']}")
    monkeypatch.delenv("FSLDIR", raising=False)
    for name in ("x.nii", "x.nii.gz"):
        write_volume(tmp_path / "my scans" / name, head)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my scans"))
    scan, mask = tmp_path / "my scans" / "x.nii", tmp_path / "mask.nii.gz"
    return lambda *options: mrmend("strip", scan, "-o", mask, "--engine", "fsl", *options)


@pytest.mark.parametrize("crop", [True, False])
def test_the_mask_is_fsls_own(strip_with_fsl, head, tmp_path, crop):
    status, output = strip_with_fsl(*([] if crop else ["--no-crop"]))
    assert status == 0, output
    expected = head.voxels > 0.55 * head.voxels.max()
    expected[:, :, : crop * neck_plane(head)] = False
    assert np.array_equal(read_volume(tmp_path / "mask.nii.gz").voxels, expected)


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ("silent", "wrote no mask"),
        ("crash", "Segmentation fault"),
        ("huge", "not a plausible brain"),
        ("empty", "not a plausible brain"),
        ("truncated", "truncated"),
    ],
)
def test_each_failure_is_named_with_no_fallback(strip_with_fsl, tmp_path, monkeypatch, act, cause):
    monkeypatch.setenv("BET_ACT", act)
    status, output = strip_with_fsl()
    assert status == 1
    assert cause in output
    assert not (tmp_path / "mask.nii.gz").exists()


def test_a_missing_or_partial_install_is_named(strip_with_fsl, tmp_path, monkeypatch):
    (tmp_path / "fsl" / "bin" / "imtest").unlink()
    assert "imtest" in strip_with_fsl()[1]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "on PATH" in strip_with_fsl()[1]


def test_a_warning_is_no_failure(strip_with_fsl, tmp_path, monkeypatch):
    monkeypatch.setenv("BET_ACT", "warning")
    assert strip_with_fsl()[0] == 0
    assert read_volume(tmp_path / "mask.nii.gz").voxels.any()
