"""Every input of a conversion is done, or named with its true cause; and no result is stale."""

import json
import os

import nibabel
import numpy as np
import pydicom
import pytest
from support import AFFINE, converted, save, save_dicom, voxels

from mrmend.core.errors import MrmendError, NotAScanError
from mrmend.scans import dicom
from mrmend.scans.contents import check_is_mri, is_skull_stripped
from mrmend.scans.io import read_scan, read_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


def edit(paths, **tags):
    for index, path in enumerate(paths):
        data = pydicom.dcmread(path)
        data.update({k: tag(index) if callable(tag) else tag for k, tag in tags.items()})
        data.save_as(path)


def test_each_cause_is_named(tmp_path):
    source = tmp_path / "in"
    save(source / "good.nii")
    for name in ("a.nrrd", "b.mnc", "c.PAR"):
        (source / name).write_bytes(b"x" * 99)
    (source / "d.nii.gz").symlink_to(".git/annex/objects/xx/MD5E-s1--0.nii.gz")
    (source / "e.nii").write_text("/annex/objects/MD5E-s1--0.nii")
    (source / "sub-04").symlink_to("../unmounted/sub-04")
    for path in save_dicom(source / "start", 1)[:4]:
        path.unlink()
    edit(save_dicom(source / "uneven", 2), ImagePositionPatient=lambda k: [0, 0, 9 * k + k * k / 8])
    edit(save_dicom(source / "echo", 3), EchoNumbers=2, InstanceNumber=lambda k: 17 + k)
    save_dicom(source / "odd", 4, name="{}.v2")
    scans, skipped = converted(source, tmp_path / "out")
    assert set(scans) == {"good", "echo", "odd"}
    causes = {"a.nrrd": "NRRD", "b.mnc": "MINC", "c.PAR": "PAR", "d.nii.gz": "git-annex"}
    causes |= {"e.nii": "git-annex", "sub-04": "dangling", "start": "missing", "uneven": "unevenly"}
    assert {name: causes[name] in reason for name, reason in skipped.items()} == dict.fromkeys(
        causes, True
    )


def test_a_result_follows_both_files_of_a_pair_and_the_sidecar(tmp_path):
    (source := tmp_path / "in").mkdir()
    for seed in (0, 1, 0):
        nibabel.save(nibabel.Nifti1Pair(voxels(seed), AFFINE), source / "a.img")
        (source / "a.json").write_text(json.dumps({"EchoTime": seed, "PatientName": "x"}))
        for path in source.iterdir():
            os.utime(path, (1e9, 1e9))
        converted(source, tmp_path / "out")
        np.testing.assert_array_equal(
            read_volume(tmp_path / "out/nifti/a.nii.gz").voxels, voxels(seed)
        )
        sidecar = json.loads((tmp_path / "out/nifti/a.json").read_text())
        assert (sidecar["EchoTime"], "PatientName" in sidecar) == (seed, False)
    save(source / "b.nii")
    (source / "a.img").write_bytes(b"cut")
    assert "a.hdr" in converted(source, tmp_path / "out")[1]
    assert [path.name for path in (tmp_path / "out/nifti").iterdir()] == ["b.nii.gz"]


def test_a_passing_failure_is_tried_again(tmp_path, monkeypatch):
    save_dicom(tmp_path / "in" / "a"), save(tmp_path / "in" / "b.nii", 1)
    with monkeypatch.context() as patch:
        patch.setattr(dicom, "read_series", lambda *arguments: np.empty(2**60, np.uint8))
        assert "too little memory" in converted(tmp_path / "in", tmp_path / "out")[1]["a"]
    assert not converted(tmp_path / "in", tmp_path / "out")[1]
    assert not list((tmp_path / "out").glob(".scratch*"))


def test_what_the_user_edited_is_not_replaced(tmp_path):
    save(tmp_path / "in" / "a.nii"), save(tmp_path / "in" / "b.nii", 1)
    converted(tmp_path / "in", tmp_path / "out")
    edited = save(tmp_path / "out/nifti/a.nii.gz", 5).read_bytes()
    assert "would be lost" in converted(tmp_path / "in", tmp_path / "out")[1]["a.nii"]
    assert (tmp_path / "out/nifti/a.nii.gz").read_bytes() == edited
    (table := tmp_path / "out/scans.tsv").write_text(table.read_text().replace("\nb\t", "\nB\t"))
    with pytest.raises(MrmendError, match="edited"):
        converted(tmp_path / "in", tmp_path / "out")


def test_what_is_not_an_mri_is_told_by_its_voxels():
    head, brain = phantom(0, voxel_mm=3)
    noise = np.random.default_rng(0).normal(0, 10, brain.shape)
    ct = np.where(brain, 30, np.where(head.voxels > 200, 60, -1000)) + noise
    others = {"mask": brain, "label map": head.voxels // 150 * 7, "CT": ct}
    for cause, values in others.items():
        with pytest.raises(NotAScanError, match=cause):
            check_is_mri(Volume(values.astype(np.float32), head.affine))
    hot = head.voxels.astype(np.float32)
    hot[0, 0, 0] = 1e7
    check_is_mri(Volume(hot, head.affine))


def test_real_scans_label_maps_and_stripped_brains_are_told_apart(real_data):
    for path in (real_data / "real_motion/derivatives/fastsurfer").glob("*standard*"):
        with pytest.raises(NotAScanError):
            check_is_mri(read_scan(path))
    for path in real_data.glob("real_motion/sub-*/anat/*standard*.nii.gz"):
        check_is_mri(scan := read_scan(path))
        assert is_skull_stripped(scan) == ("986786" in path.name)
