"""What an output folder holds after its inputs, its options or its own files have changed."""

import json
import os
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
from support import read_tsv

from mrmend.cohorts.demo import dicom_series
from mrmend.core.errors import MrmendError
from mrmend.correction import correct
from mrmend.scans.io import read_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def head(store, tmp_path):
    return lambda name, seed=0: store(tmp_path / name, phantom(seed, voxel_mm=6)[0])


@pytest.fixture
def dataset(head, tmp_path):
    for n in (1, 2, 3):
        head(f"raw/sub-{n}/anat/sub-{n}_T1w.nii.gz", n)
    (tmp_path / "raw/dataset_description.json").write_text("{}")
    return tmp_path / "raw"


def verdicts(table):
    return {row["scan"].split("/")[-1]: row["verdict"] for row in read_tsv(table)}


def test_two_scans_of_one_name_size_and_time_get_their_own_results(head, tmp_path):
    for seed in (0, 1):
        os.utime(scan := head(f"p{seed}/T1.nii", seed), (1e9, 1e9))
        correct(scan, "fixed.nii")
        np.testing.assert_array_equal(read_volume("fixed.nii").voxels, read_volume(scan).voxels)
    scan.write_bytes(b"x" * 999)
    with pytest.raises(MrmendError, match="damaged"):
        correct(scan, "fixed.nii")
    assert not list(tmp_path.glob("fixed.*"))


def test_no_result_stays_current_once_its_scan_has_gone_changed_or_failed(dataset, head, tmp_path):
    correct(dataset, out := tmp_path / "out")
    shutil.move(dataset / "sub-1", "away")
    (dataset / "sub-2/anat/sub-2_T1w.nii.gz").write_bytes(b"x" * 999)
    head("raw/sub-3/anat/sub-3_T1w.nii.gz", 7)
    correct(dataset, out, participants=["2"])
    assert sorted(verdicts(out / "review.tsv").items()) == [
        ("sub-1_T1w.nii.gz", "outdated"),
        ("sub-2_T1w.nii.gz", "failed"),
        ("sub-3_T1w.nii.gz", "outdated"),
    ]
    assert [path.name for path in out.rglob("*.nii.gz")] == ["sub-1_desc-mrmend_T1w.nii.gz"]
    sidecar = out / "sub-1/anat/sub-1_desc-mrmend_T1w.json"
    assert json.loads(sidecar.read_text())["Description"] == "OUTDATED: its scan is gone"
    shutil.move("away", dataset / "sub-1")
    correct(dataset, out)
    assert "outdated" not in sidecar.read_text() + (out / "review.tsv").read_text()


def test_later_runs_keep_earlier_scans_in_the_review(dataset, head, tmp_path):
    head("raw/sub-1/anat/sub-1_T2w.nii.gz", 9), head("more/a.nii")
    (dataset / "sub-4").symlink_to("../unmounted")
    (dataset / "sub-2/anat/sub-2_run-2_T1w.nrrd").write_text("NRRD0004")
    correct(dataset, "out")
    correct(dataset, "out", suffixes=["T2w"], only=["spike"])
    correct("more", "out")
    found = verdicts(tmp_path / "out/review.tsv")
    assert [name for name in found if found[name] == "failed"] == ["sub-2_run-2_T1w.nrrd", "sub-4"]
    assert list(found.values()).count("unchanged") == 5


def test_the_users_files_and_edits_stay(dataset, head, tmp_path):
    correct(dataset, out := tmp_path / "out")
    description = json.loads((out / "dataset_description.json").read_text())
    (out / "dataset_description.json").write_text(json.dumps(description | {"License": "CC0"}))
    for name in ("review.tsv", "review.html", ".bidsignore"):
        (out / name).write_text((out / name).read_text() + "mine\n")
    head("out/sub-1/anat/sub-1_desc-mrmend_T1w.nii.gz", 8)
    theirs = [*out.glob("review.*"), out / ".bidsignore", *out.glob("sub-1/anat/*.gz")]
    before = [path.read_bytes() for path in theirs]
    correct(dataset, out, only=["spike"])
    assert [path.read_bytes() for path in theirs] == before
    assert json.loads((out / "dataset_description.json").read_text())["License"] == "CC0"
    assert verdicts(out / "review_2.tsv")["sub-1_T1w.nii.gz"] == "failed"
    assert (out / "review_2.html").exists()


def test_only_head_mri_is_repaired_whatever_its_name(head, store, tmp_path):
    scan, brain = phantom(0, voxel_mm=6)
    correct(head("in/mask.nii"), "result.nii")
    shutil.move("result.nii", "in/T1_a.nii")
    store(tmp_path / "in/T1_b.nii", Volume(brain.astype(np.uint8), scan.affine))
    store(tmp_path / "in/T1_c.nii", Volume(scan.voxels // 200, scan.affine))
    correct("in", "out")
    assert [path.name for path in (tmp_path / "out").glob("*.nii")] == ["mask.nii"]
    assert list(verdicts(tmp_path / "out/review.tsv").values()) == ["unchanged", *["skipped"] * 3]


def test_a_dicom_study_gives_its_t1_with_its_facts_and_names_nobody(tmp_path):
    (study := tmp_path / "in" / "study").mkdir(parents=True)
    for number, description in enumerate(["MPRAGE", "t2_flair", "T1 of a CT"]):
        series = dicom_series(phantom(number, voxel_mm=6)[0], "", description, description)
        for index, content in enumerate(series):
            (path := study / f"SURNAME.{number}.{index}.dcm").write_bytes(content)
            data = pydicom.dcmread(path)
            data.update({"SeriesNumber": number, "RepetitionTime": 2300, "EchoTime": 3})
            data.update({"Modality": "CT" if number == 2 else "MR", "PatientName": "SURNAME"})
            data.save_as(path)
    (study / "SURNAME.broken.dcm").write_bytes(b"x" * 200)
    correct(tmp_path / "in", out := tmp_path / "out")
    assert list(verdicts(out / "review.tsv").values()) == ["unchanged", *["skipped"] * 3]
    sidecar = json.loads((out / "study_0.json").read_text())
    assert [sidecar[k] for k in ("RepetitionTime", "EchoTime", "SkullStripped")] == [
        2.3,
        0.003,
        False,
    ]
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"SURNAME" not in written
    assert str(tmp_path).encode() not in written


def test_one_bad_scan_stops_no_other_and_leaves_nothing(head, tmp_path, mrmend, monkeypatch):
    for name in ("a", "z", "n" * 251):
        head(f"in/{name}.nii")
    (tmp_path / "in/a.json").write_text('{"EchoTime": ')
    nibabel.save(nibabel.Nifti1Image(np.ones((400,) * 3, np.uint8), np.eye(4)), "in/big.nii.gz")
    monkeypatch.setattr("mrmend.runtime.memory.available_memory", lambda: 2e8)
    status, printed = mrmend("correct", "in", "-o", "out")
    assert status == 1
    assert all(cause in printed for cause in ("not valid JSON", "too long", "too little memory"))
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert left == {"z.nii", "z.json", "review.html", "review.tsv", "methods.txt", ".review"}
