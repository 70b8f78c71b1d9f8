"""`mrmend correct`, from the command line to the files that it leaves."""

import json
import re

import nibabel
import numpy as np
import pytest
from support import read_tsv, small_recipe

from mrmend.cohorts.demo import dicom_series
from mrmend.correction import correct
from mrmend.networks.registry import build
from mrmend.scans.io import read_volume
from mrmend.scans.volume import Volume
from mrmend.training.weights import save_weights


def error(volume, clean):
    return np.sqrt(np.mean(np.square(volume.voxels - clean.voxels)))


def test_a_file_gives_a_file_a_sidecar_and_a_page(mrmend, tmp_path, store, clean, noisy):
    source = store(tmp_path / "my scan.nii.gz", noisy)
    content = source.read_bytes()
    status, printed = mrmend("correct", source, "-o", tmp_path / "fixed.nii.gz")
    fixed = read_volume(tmp_path / "fixed.nii.gz")
    report = json.loads((tmp_path / "fixed.json").read_text())["mrmend"]
    assert (status, source.read_bytes()) == (0, content)
    assert "noise" in printed
    np.testing.assert_allclose(fixed.affine, noisy.affine)
    assert error(fixed, clean) < 0.6 * error(noisy, clean)
    assert fixed.voxels.min() >= 0
    noise = report["artifacts"]["noise"]
    assert noise["std"] * report["intensity_scale"] == pytest.approx(70, rel=0.15)
    assert len(report["weights"]["sha256"]) == 64
    page = (tmp_path / "fixed_review.html").read_text()
    assert set(re.findall(r'(?:src|href)="(.)', page)) == {"d"}
    assert "up to date" in mrmend("correct", source, "-o", tmp_path / "fixed.nii.gz")[1]


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e4, 0), (1, 2000), (0.01, -3)])
def test_the_result_follows_the_scale(corrector, noisy, gain, offset):
    scaled, _ = corrector(Volume(noisy.voxels * np.float32(gain) + offset, noisy.affine))
    expected = corrector(noisy)[0].voxels
    np.testing.assert_allclose((scaled.voxels - offset) / gain, expected, atol=5)


def test_the_result_does_not_depend_on_the_order_of_the_axes(corrector, noisy):
    turned = nibabel.Nifti1Image(noisy.voxels, noisy.affine).as_reoriented(
        [[2, -1], [0, 1], [1, -1]]
    )
    result, _ = corrector(Volume(turned.get_fdata(dtype=np.float32), turned.affine))
    assert result.voxels.shape == turned.shape
    np.testing.assert_allclose(result.to_ras().voxels, corrector(noisy)[0].voxels, atol=1e-2)


def test_a_removed_face_stays_removed(corrector, noisy):
    defaced = noisy.voxels.copy()
    defaced[:, 55:, :35] = 0
    result, report = corrector(Volume(defaced, noisy.affine))
    assert report["changed"]
    assert not result.voxels[:, 56:, :34].any()


def test_what_only_leaves_out_is_still_reported(tmp_path, store, noisy):
    (report,) = correct(store(tmp_path / "a.nii", noisy), tmp_path / "b.nii", only=["spike"])
    assert report["verdict"] == "still degraded"
    assert not report["artifacts"]["noise"]["repaired"]
    np.testing.assert_array_equal(read_volume(tmp_path / "b.nii").voxels, noisy.voxels)


def test_a_batch_names_bad_files_does_the_rest_and_resumes(mrmend, tmp_path, store, clean, noisy):
    source, output = tmp_path / "in", tmp_path / "in" / "out"
    names = ["a/<img src=x>.nii", "=b.nii.gz"]
    store(source / names[0], noisy), store(source / names[1], clean)
    (source / "cut.nii.gz").write_bytes((source / names[1]).read_bytes()[:5000])
    (source / "series").mkdir()
    for number, content in enumerate(dicom_series(clean, "", "T1", "1")):
        (source / "series" / f"{number}.dcm").write_bytes(content)
    status, printed = mrmend("correct", source, "-o", output)
    assert status == 1
    assert re.search(r"cut\.nii\.gz: FAILED: .*truncated", printed)
    written = [output / name for name in (*names, "series.nii.gz")]
    stamps = [path.stat().st_mtime_ns for path in written]
    rows = {row["scan"]: row for row in read_tsv(output / "review.tsv")}
    assert set(rows) == {names[0], "'=b.nii.gz", "cut.nii.gz", "series"}
    assert float(rows[names[0]]["noise_after"]) < float(rows[names[0]]["noise_before"])
    assert "<img src=x>" not in (output / "review.html").read_text()

    store(source / "cut.nii.gz", clean)
    status, printed = mrmend("correct", source, "-o", output)
    assert (status, printed.count("already done")) == (0, 3)
    assert stamps == [path.stat().st_mtime_ns for path in written]
    assert "already done" not in mrmend("correct", source, "-o", output, "--only", "spike")[1]


def test_scans_that_differ_only_in_format_get_their_own_results(tmp_path, store, clean):
    for name in ("a.nii", "a.nii.gz", "a_2.nii"):
        store(tmp_path / "in" / name, clean)
    reports = correct(tmp_path / "in", tmp_path / "out", only=["spike"])
    assert len({report["path"] for report in reports}) == 3
    assert len(list((tmp_path / "out").glob("*.json"))) == 3


def test_nothing_of_the_users_is_overwritten(mrmend, tmp_path, store, clean):
    source = store(tmp_path / "in" / "scan.nii.gz", clean)
    (tmp_path / "in" / "scan.json").write_text('{"EchoTime": 0.003}')
    theirs = store(tmp_path / "other" / "scan.nii.gz", clean)
    before = {path: path.read_bytes() for path in (source, theirs, tmp_path / "in" / "scan.json")}
    for arguments, cause in [
        ((source, "-o", source), "is the input"),
        ((source, "-o", tmp_path / "in" / "scan.nii"), "is not mrmend's"),
        ((source.parent, "-o", source.parent), "not the input itself"),
        ((source.parent, "-o", theirs.parent), "mrmend did not write it"),
        ((source, "-o", tmp_path / "x.nii", "--only", "nois"), "Did you mean 'noise'"),
        ((source, "-o", tmp_path / "x.nii", "--model", source), "safetensors"),
    ]:
        status, printed = mrmend("correct", *arguments)
        assert (status, cause in printed) == (1, True), printed
    assert before == {path: path.read_bytes() for path in before}


def test_bids_gives_derivatives_of_its_t1s(mrmend, tmp_path, store, clean):
    raw, output = tmp_path / "raw", tmp_path / "raw" / "derivatives" / "mrmend"
    for name in ("sub-01/ses-a/anat/sub-01_ses-a_run-1_T1w", "sub-02/anat/sub-02_T1w"):
        store(raw / f"{name}.nii.gz", clean)
    for name in ("sub-02/anat/sub-02_T2w", "derivatives/x/sub-02/anat/sub-02_T1w"):
        store(raw / f"{name}.nii.gz", clean)
    (raw / "dataset_description.json").write_text('{"Name": "x", "BIDSVersion": "1.9.0"}')
    (raw / "T1w.json").write_text('{"EchoTime": 0.003, "FlipAngle": 8}')
    (raw / "sub-02/anat/sub-02_T1w.json").write_text('{"FlipAngle": 9}')
    assert mrmend("correct", raw, "-o", output, "--participant-label", "02")[0] == 0
    assert [path.name for path in output.rglob("*.nii.gz")] == ["sub-02_desc-mrmend_T1w.nii.gz"]
    sidecar = json.loads((output / "sub-02/anat/sub-02_desc-mrmend_T1w.json").read_text())
    assert [sidecar[key] for key in ("EchoTime", "FlipAngle", "SkullStripped")] == [0.003, 9, False]
    assert sidecar["Sources"] == ["bids:raw:sub-02/anat/sub-02_T1w.nii.gz"]
    description = json.loads((output / "dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"
    assert mrmend("correct", raw, "-o", output, "--participant-label", "sub-01")[0] == 0
    assert (output / "sub-01/ses-a/anat/sub-01_ses-a_run-1_desc-mrmend_T1w.nii.gz").exists()
    assert len(read_tsv(output / "review.tsv")) == 2
    status, printed = mrmend("correct", raw, "-o", output, "--participant-label", "03")
    assert (status, "Unknown participant '03'" in printed) == (1, True)


@pytest.mark.parametrize("model", ["unet", "mend"])
def test_the_workflows_weights_take_only_scans_that_fit(mrmend, tmp_path, store, clean, model):
    recipe, weights = small_recipe(model), tmp_path / "weights.safetensors"
    save_weights(weights, build(model, recipe.arguments).state_dict(), recipe)
    coarse = Volume(clean.voxels[::3, ::3, ::3], np.diag([8.0, 8, 8, 1]))
    arguments = ("-o", tmp_path / "out.nii", "--model", weights)
    assert mrmend("correct", store(tmp_path / "coarse.nii", coarse), *arguments)[0] == 0
    assert read_volume(tmp_path / "out.nii").voxels.shape == coarse.voxels.shape
    status, printed = mrmend("correct", store(tmp_path / "fine.nii", clean), *arguments)
    assert (status, "3×3×3 mm, but the weights were trained on 8×8×8 mm" in printed) == (1, True)
