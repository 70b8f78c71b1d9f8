"""BIDS datasets and plain folders; sample sheets; incremental conversion."""

import json

import pytest
from support import converted, save

from mrmend.cohorts.subjects import guess_subject
from mrmend.core.errors import MrmendError


def subjects(scans):
    return {row["source"]: row["subject"] for row in scans.values()}


@pytest.mark.parametrize(
    ("path", "subject"),
    [
        ("sub-01_ses-2", "sub-01"),
        ("site/sub-010/ses-1/anat/T1", "sub-010"),
        ("x/ADNI_002_S_0295_MR", "002_S_0295"),
        ("135_S_10001_m12", "135_S_10001"),
        ("ghost_IXI204-HH-1651_T1", "IXI204"),
        ("alpha/visit2/T1", "alpha"),
        ("baseline/p1_T1w", "p1"),
        ("p1_2020-01-31_MPRAGE_run2", "p1"),
        ("p1 (1)", "p1"),
        ("p1/p1_rescan", "p1"),
        ("siteA/001", "siteA_001"),
        ("scan1", "scan1"),
        ("cohort.zip/scan_001", "cohort_001"),
    ],
)
def test_subjects_are_guessed_from_paths(path, subject):
    assert guess_subject(path) == subject


def test_bids(tmp_path):
    root = tmp_path / "in"
    wanted = [
        "sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz",
        "sub-01/ses-2/anat/sub-01_ses-2_run-1_T1w.nii",
        "sub-02/anat/sub-02_part-mag_T1w.nii",
    ]
    others = [
        "sub-02/anat/sub-02_part-phase_T1w.nii",
        "sub-02/anat/sub-02_T1map.nii",
        "sub-02/func/sub-02_task-t1_bold.nii",
        "derivatives/prep/sub-01/anat/sub-01_desc-preproc_T1w.nii",
    ]
    for seed, name in enumerate(wanted + others):
        save(root / name, seed)
    for name in ("dataset_description.json", "README", "participants.tsv"):
        (root / name).write_text("{}")
    (root / "T1w.json").write_text(json.dumps({"MagneticFieldStrength": 1.494}))
    (root / wanted[0].replace("nii.gz", "json")).write_text(
        json.dumps({"MagneticFieldStrength": 3})
    )
    (root / "sub-02/anat/sub-02_run-2_T1w.nii.gz").symlink_to("../../.git/annex/gone")
    scans, skipped = converted(root, tmp_path / "out")
    assert subjects(scans) == dict(zip(wanted, ["sub-01", "sub-01", "sub-02"], strict=True))
    assert [row["field_strength"] for row in scans.values()] == ["3", "1.5", "1.5"]
    assert "annex" in skipped.pop("sub-02/anat/sub-02_run-2_T1w.nii.gz")
    assert skipped.keys() == set(others)


def test_a_plain_folder_with_awkward_names(tmp_path):
    root = tmp_path / "my (new) {scans} é.nii.gz"
    wanted = [
        "a b.nii",
        "a_b.nii",
        "a_b.nii.gz",
        "A_B.nii",
        "patient2.img",
        "=1+1.mgz",
        "头.nii",
        "phantom_t2_T1.nii",
        "PD/PD_001.nii",
    ]
    for seed, name in enumerate([*wanted, "p_T2w.nii", "p_brainmask.nii", "FLAIR/p.nii"]):
        save(root / name, seed)
    (root / "._a b.nii").write_bytes(b"\0\5\26\7")
    (root / "old.mnc").touch()
    (root / "loop").symlink_to(root)
    scans, skipped = converted(root, root / "converted")
    assert len({row["path"].lower() for row in scans.values()}) == len(scans) == len(wanted)
    assert len({row["checksum"] for row in scans.values()}) == len(wanted)
    assert skipped.keys() == {"p_T2w.nii", "p_brainmask.nii", "FLAIR/p.nii", "old.mnc"}
    assert converted(root, root / "converted") == (scans, skipped)


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["one/é.nii", "one/b.nii.gz", "two/b.nii.gz"]):
        save(tmp_path / "in" / name, seed)
    return tmp_path / "in"


@pytest.mark.parametrize(
    "sheet",
    [
        "path,subject\none/é.nii,007\none/b.nii.gz,NA\ntwo/b.nii.gz,007\n".encode(),
        "My study;\r\n;\r\nSubject ID ;File Name\r\n007;é\r\n"
        "NA;one\\b.nii.gz\r\n007 ;./two/b.nii.gz\r\n;\r\n".encode("cp1252"),
        "scan\tsubject\re\u0301.nii\t007\rone_b\tNA\rtwo_b\t007\rgone\tx".encode("utf-16"),
    ],
)
def test_a_sample_sheet_as_spreadsheets_save_it(sheet, folder, tmp_path):
    (tmp_path / "sheet.csv").write_bytes(sheet)
    scans, _ = converted(folder, tmp_path / "out", sample_sheet=str(tmp_path / "sheet.csv"))
    assert subjects(scans) == {"one/é.nii": "007", "one/b.nii.gz": "NA", "two/b.nii.gz": "007"}


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("path,subject\nb.nii.gz,x\n", "line 2: 'b.nii.gz' fits 2 scans"),
        ("path,subject\none/c.nii,x\n", "line 2: there is no scan"),
        ("path,subject\none/b,x\none/b.nii.gz,y\n", "line 3.*already has the subject"),
        ("path,subject\none/b,\n", "has no subject"),
        ("path,subject\n", "no rows"),
        ("path,person\none/b,x\n", "column named"),
    ],
)
def test_an_unclear_sample_sheet_is_refused(sheet, cause, folder, tmp_path):
    (tmp_path / "sheet.csv").write_text(sheet)
    with pytest.raises(MrmendError, match=cause):
        converted(folder, tmp_path / "out", sample_sheet=str(tmp_path / "sheet.csv"))


def test_a_pattern_overrides_the_guess_and_a_converted_folder_keeps_it(folder, tmp_path):
    scans, _ = converted(folder, tmp_path / "out", subject_pattern=r"^(\w+)/")
    assert sorted(subjects(scans).values()) == ["one", "one", "two"]
    again, skipped = converted(tmp_path / "out", tmp_path / "again")
    assert not skipped
    assert {k: (r["subject"], r["checksum"]) for k, r in again.items()} == {
        k: (r["subject"], r["checksum"]) for k, r in scans.items()
    }
    with pytest.raises(MrmendError, match="matches no scan"):
        converted(folder, tmp_path / "out", subject_pattern="nothing")


def test_only_new_changed_and_lost_scans_are_converted(tmp_path, mrmend):
    def run():
        status, printed = mrmend("convert", tmp_path / "in", "-o", tmp_path / "out")
        assert status == 0
        return printed, {
            p.name: p.stat().st_mtime_ns for p in (tmp_path / "out" / "nifti").iterdir()
        }

    for seed in range(8):
        save(tmp_path / "in" / f"p{seed}.nii", seed)
    _, before = run()
    save(tmp_path / "in" / "p8.nii", 8)
    save(tmp_path / "in" / "p0.nii", 9)
    (tmp_path / "out" / "nifti" / "p1.nii.gz").unlink()
    printed, after = run()
    assert {name[:2] for name in after if after[name] != before.get(name)} == {"p0", "p1", "p8"}
    assert "9 scans converted, 0 skipped (3 new, 6 there already)" in printed


def test_no_usable_scan_is_an_error_that_says_what_was_looked_for(tmp_path, mrmend):
    save(tmp_path / "in" / "a_FLAIR.nii")
    status, printed = mrmend("convert", tmp_path / "in", "-o", tmp_path / "out")
    assert status == 1
    assert all(
        word in printed for word in ("No usable scan", "DICOM", "NIfTI", "T1", "a_FLAIR.nii")
    )


def test_inputs_and_other_peoples_files_are_never_replaced(folder, tmp_path, mrmend):
    assert mrmend("convert", folder, "-o", folder)[0] == 1
    (tmp_path / "scans.tsv").write_text("mine")
    assert mrmend("convert", folder, "-o", tmp_path)[0] == 1
    assert (tmp_path / "scans.tsv").read_text() == "mine"
