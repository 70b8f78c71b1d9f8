"""`mrmend check`, from the command line to the files that it leaves."""

import json
import shutil

import nibabel
import numpy as np
import pytest
from support import read_tsv

from mrmend.cohorts.demo import dicom_series
from mrmend.correction import check, check_scan, correct, study
from mrmend.page.ratings import Rating
from mrmend.quality.reasons import REASONS
from mrmend.scans.volume import Volume

NUMBERS = [*REASONS, "snr", "cnr", "cjv", "efc", "fber", "fwhm_mm"]


@pytest.fixture
def dataset(tmp_path, store, clean, noisy):
    raw = tmp_path / "raw"
    store(raw / "sub-01/ses-a/anat/sub-01_ses-a_run-1_T1w.nii.gz", noisy)
    store(raw / "sub-01/ses-a/anat/sub-01_ses-a_run-2_T1w.nii.gz", clean)
    store(raw / "sub-02/anat/sub-02_T1w.nii.gz", Volume(clean.voxels[::-1], clean.affine))
    (raw / "dataset_description.json").write_text("{}")
    (raw / "T1w.json").write_text('{"Manufacturer": "Acme", "MagneticFieldStrength": 3}')
    return raw


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_study_gives_a_table_its_dictionary_and_a_page(mrmend, dataset, tmp_path):
    before, out = contents(dataset), tmp_path / "out"
    assert mrmend("check", dataset, "-o", out)[0] == 0
    first, *others = rows = read_tsv(out / "quality.tsv")
    assert list(first)[: 5 + len(NUMBERS)] == [
        "scan",
        "subject",
        "session",
        "verdict",
        "reasons",
        *NUMBERS,
    ]
    assert list(json.loads((out / "quality.json").read_text())) == list(first)
    assert [first[key] for key in ("subject", "session", "best_run")] == [
        "sub-01",
        "ses-a",
        "false",
    ]
    assert ("noise" in first["reasons"].split("+"), first["scanner"]) == (True, "Acme 3 T")
    assert [(row["verdict"], row["reasons"], row["best_run"]) for row in others] == [
        ("good", "n/a", "true")
    ] * 2
    assert all(row[name] == "n/a" or float(row[name]) >= 0 for row in rows for name in NUMBERS)
    assert str(tmp_path) not in (out / "quality.html").read_text()
    assert contents(dataset) == before
    assert mrmend("check", dataset, out, "participant")[1].count("already done") == 3


def test_each_run_adds_its_participants_and_drops_what_has_changed(dataset, tmp_path, store, noisy):
    check(dataset, out := tmp_path / "out", ["02"])
    assert len(check(dataset, out, ["01"])) == 2
    assert len(read_tsv(out / "quality.tsv")) == 3
    store(dataset / "sub-02/anat/sub-02_T1w.nii.gz", noisy)
    check(dataset, out, ["01"])
    assert {row["subject"] for row in read_tsv(out / "quality.tsv")} == {"sub-01"}
    assert "noise" in check(dataset, out, ["02"])[0]["reasons"]


def test_ratings_are_read_back_and_choose_the_best_run(dataset, tmp_path, store, clean):
    out = tmp_path / "out"
    noisy, good = (r for r in check(dataset, out) if r["subject"] == "sub-01")
    lines = [
        f"{r['scan']}\t{word}\tid:{r['content']}" for r, word in ((noisy, "good"), (good, "bad"))
    ]
    (out / "ratings.tsv").write_text("\n".join(["scan\trating\tcontent", *lines]))
    check(dataset, out)
    rows = {row["scan"]: row for row in read_tsv(out / "quality.tsv")}
    assert [rows[noisy["scan"]][key] for key in ("rating", "best_run")] == ["good", "true"]
    store(dataset / noisy["scan"], Volume(clean.voxels + 1, clean.affine))
    assert {row["scan"]: row.get("rating") for row in check(dataset, out)}[noisy["scan"]] is None


def test_bad_files_fail_alone_and_the_users_files_stay(mrmend, tmp_path, store, clean):
    source, out = tmp_path / "in", tmp_path / "out"
    whole = store(source / "=a <b>.nii.gz", clean).read_bytes()
    (source / "cut.nii.gz").write_bytes(whole[:3000])
    store(source / "mask.nii", Volume((clean.voxels > 300).astype(np.uint8), clean.affine))
    (source / "series").mkdir()
    for number, content in enumerate(dicom_series(clean, "", "T1", "1")):
        (source / "series" / f"SURNAME{number}.dcm").write_bytes(content)
    out.mkdir()
    (out / "quality.tsv").write_text("mine")
    assert mrmend("check", source, "-o", out)[0] == 1
    rows = {row["scan"]: row for row in read_tsv(out / "quality_2.tsv")}
    assert {scan: row["verdict"] for scan, row in rows.items()} == {
        "cut.nii.gz": "failed",
        "'=a <b>.nii.gz": "good",
        "series": "good",
    }
    assert ("truncated" in rows["cut.nii.gz"]["problem"], rows["cut.nii.gz"]["noise"]) == (
        True,
        "n/a",
    )
    assert (out / "quality.tsv").read_text() == "mine"
    assert b"SURNAME" not in b"".join(contents(out).values())


def test_mistakes_get_a_message(mrmend, tmp_path, store, clean):
    scan, out = store(tmp_path / "a.nii", clean), tmp_path / "out"
    (tmp_path / "rated.tsv").write_text("scan\trating\na.nii\tfine\n")
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        ((tmp_path / "gone.nii", "-o", out), "no such file"),
        ((tmp_path / "empty", "-o", out), "holds no"),
        ((scan, "-o", scan), "must be a folder"),
        ((scan, "-o", out, "--ratings", tmp_path / "rated.tsv"), "fine"),
        ((scan, "-o", out, "--device", "abacus"), "Cannot use the device"),
        ((scan, out), "participant"),
    ]:
        status, printed = mrmend("check", *arguments)
        assert (status > 0, cause in printed, "Traceback" in printed) == (True, True, False), (
            printed
        )


def test_the_numbers_do_not_depend_on_scale_or_on_the_order_of_the_axes(noisy):
    image = nibabel.Nifti1Image(noisy.voxels * 1e-4, noisy.affine)
    turned = check_scan(image.as_reoriented([[2, -1], [0, 1], [1, -1]]))
    plain = check_scan(noisy.to_ras().voxels, spacing=noisy.spacing)
    assert {n: turned[n] for n in NUMBERS if turned[n] is not None} == pytest.approx(
        {n: plain[n] for n in NUMBERS if plain[n] is not None}, rel=0.02, abs=1e-3
    )


def test_a_repaired_scan_is_known_by_its_header_and_judged_by_the_motion_that_it_had(
    tmp_path, store, clean
):
    correct(store(tmp_path / "a.nii", clean), tmp_path / "b.nii")
    (tmp_path / "in").mkdir()
    shutil.move(tmp_path / "b.nii", tmp_path / "in/still.nii")
    image = nibabel.load(tmp_path / "in/still.nii")
    image.header["descrip"] = "repaired by mrmend; motion was 0.0800"
    nibabel.save(image, tmp_path / "in/moved.nii")
    rows = check(tmp_path / "in", tmp_path / "out")
    assert [(row["repaired"], row["verdict"], row["reasons"]) for row in rows] == [
        (True, "bad", ["motion"]),
        (True, "good", []),
    ]


def record(name, scanner, noise, snr):
    values = dict.fromkeys([*NUMBERS, "subject", "session", "motion_before_repair"])
    known = {"scan": name, "content": name, "suffix": "", "verdict": "good", "scanner": scanner}
    return values | known | {"noise": noise, "snr": snr}


def test_outliers_are_marked_among_the_scans_of_their_own_scanner():
    spread = np.random.default_rng(0).lognormal(0, 0.05, 12)
    rows = [record(f"a{n}", "A", 0.015 * s, 30 / s) for n, s in enumerate(spread)]
    rows += [record(f"b{n}", "B", 0.04 * s, 12 / s) for n, s in enumerate(spread[:9])]
    rows += [record("worse", "A", 0.04, 12), record("better", "B", 0.015, 30)]
    marked = study.compared(rows, {"a0": Rating("bad", "", "")})
    assert {row["scan"]: row["outliers"] for row in marked if row["outliers"]} == {
        "worse": ["noise", "snr"]
    }
