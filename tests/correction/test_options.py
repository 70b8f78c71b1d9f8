"""`mrmend correct`'s options, and its forms in Python."""

import json

import nibabel
import numpy as np
import pytest
import torch
import torchio
from support import read_tsv

from mrmend.core.errors import MrmendError
from mrmend.correction import Corrector, check, correct
from mrmend.correction.transform import Repair
from mrmend.scans.io import read_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


@pytest.fixture(scope="module")
def shaded(clean):
    field = np.exp(np.linspace(-0.7, 0.7, clean.voxels.shape[1], dtype=np.float32))[:, None]
    return Volume(clean.voxels * field, clean.affine)


def test_force_repairs_what_was_not_detected(mrmend, tmp_path, store, clean):
    source, output = store(tmp_path / "a.nii", clean), tmp_path / "b.nii"
    assert "unchanged" in mrmend("correct", source, "-o", output)[1]
    assert mrmend("correct", source, "-o", output, "--force", "noise")[0] == 0
    assert json.loads((tmp_path / "b.json").read_text())["mrmend"]["artifacts"]["noise"]["repaired"]
    assert not np.array_equal(read_volume(output).voxels, clean.voxels)
    assert "noise were made regardless of detection" in (tmp_path / "b_methods.txt").read_text()


def test_the_field_times_the_result_is_the_scan(tmp_path, store, shaded):
    source, output = store(tmp_path / "a.nii", shaded), tmp_path / "b.nii"
    correct(source, output, save_field=True)
    field = read_volume(tmp_path / "b_field.nii.gz").voxels
    assert field.max() > 1.5 * field.min()
    np.testing.assert_allclose(
        read_volume(output).voxels * field, shaded.voxels, rtol=1e-4, atol=1e-2
    )
    correct(source, output)
    assert not (tmp_path / "b_field.nii.gz").exists()
    (tmp_path / "b_field.nii.gz").write_text("mine")
    with pytest.raises(MrmendError, match="would be lost"):
        correct(source, output, save_field=True)


def test_integers_lose_half_a_step_at_most_and_nothing_of_an_unchanged_scan(
    tmp_path, store, clean, noisy
):
    whole = Volume(clean.voxels.round(), clean.affine)
    store(tmp_path / "in/whole.nii", whole), store(tmp_path / "in/noisy.nii", noisy)
    (
        correct(tmp_path / "in", tmp_path / "floats"),
        correct(tmp_path / "in", tmp_path / "ints", int16=True),
    )
    assert nibabel.load(tmp_path / "ints/noisy.nii").get_data_dtype() == np.int16
    exact, rounded = (
        read_volume(tmp_path / f"{kind}/noisy.nii").voxels for kind in ("floats", "ints")
    )
    np.testing.assert_allclose(rounded, exact, atol=0.51 * exact.max() / 32766)
    np.testing.assert_array_equal(read_volume(tmp_path / "ints/whole.nii").voxels, whole.voxels)


def test_the_users_masks_are_matched_by_name_and_used(mrmend, tmp_path, store, clean):
    brain = phantom(2, voxel_mm=3)[1]
    scalp = Volume((~brain & (clean.voxels > 300)).astype(np.uint8), clean.affine)
    for name in "abcd":
        store(tmp_path / f"in/{name}.nii", clean)
    store(tmp_path / "masks/a_mask.nii.gz", Volume(brain.astype(np.uint8), clean.affine))
    store(tmp_path / "masks/b.nii", scalp)
    store(tmp_path / "masks/c_mask.nii", Volume(scalp.voxels[1:], clean.affine))
    reports = {
        r["scan"]: r for r in correct(tmp_path / "in", tmp_path / "out", mask=tmp_path / "masks")
    }
    for name, mask in (("a.nii", brain), ("b.nii", scalp.voxels > 0)):
        assert reports[name]["intensity_scale"] == pytest.approx(
            np.percentile(clean.voxels[mask], 90), rel=0.01
        )
    assert [reports[name]["reason"] for name in ("c.nii", "d.nii")] == [
        "its mask is not on its grid",
        "it has no mask in --mask",
    ]
    one = ("--mask", tmp_path / "masks/b.nii")
    assert "give a folder" in mrmend("correct", tmp_path / "in", "-o", tmp_path / "out", *one)[1]
    assert "is the input" in mrmend("correct", tmp_path / "in/a.nii", "-o", one[1], *one)[1]


def test_the_bids_app_form_and_the_paragraph_for_the_whole_study(
    mrmend, tmp_path, store, clean, noisy
):
    raw, out = tmp_path / "raw", tmp_path / "out"
    (
        store(raw / "sub-1/anat/sub-1_T1w.nii.gz", clean),
        store(raw / "sub-2/anat/sub-2_T1w.nii.gz", noisy),
    )
    (raw / "dataset_description.json").write_text("{}")
    for label in "12":
        assert (
            mrmend(
                "correct", raw, out, "participant", "--participant_label", label, "--save-field"
            )[0]
            == 0
        )
    assert mrmend("correct", raw, out, "group")[0] == 0
    assert [row["repaired"] for row in read_tsv(out / "review.tsv")] == ["noise", "none"]
    assert (out / "sub-1/anat/sub-1_desc-mrmendfield_T1w.nii.gz").exists()
    paragraph = (out / "methods.txt").read_text()
    assert paragraph.startswith("2 scans were processed with mrmend")
    assert "In one scan, noise was reduced" in paragraph
    assert "It left one scan unchanged." in paragraph


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_an_image_an_array_and_a_tensor_come_back_in_their_own_form(noisy, device):
    corrector, ras = Corrector(device=device), noisy.to_ras()
    expected = Corrector(device="cpu")(ras)[0].voxels
    image = nibabel.Nifti1Image(ras.voxels[..., None], ras.affine)
    forms = [image, ras.voxels.astype(float), torch.tensor(ras.voxels, device=device)]
    results = [corrector(form, ras.spacing)[0] for form in forms]
    assert [type(result) for result in results] == [type(form) for form in forms]
    assert (results[0].shape, results[2].device.type) == (image.shape, device)
    for voxels in (results[0].get_fdata()[..., 0], results[1], results[2].cpu().numpy()):
        assert np.abs(voxels - expected).mean() < (1e-3 if device == "cpu" else 2)
    np.testing.assert_array_equal(forms[1], ras.voxels)
    with pytest.raises(MrmendError, match="needs `spacing`"):
        corrector(ras.voxels)


def test_it_is_a_torchio_transform(corrector, noisy):
    tensor = torch.from_numpy(noisy.voxels)[None]
    subject = torchio.Subject(
        t1=torchio.ScalarImage(tensor=tensor, affine=noisy.affine),
        labels=torchio.LabelMap(tensor=tensor > 300, affine=noisy.affine),
    )
    result = torchio.Compose([Repair(only=["noise"]), torchio.Flip(0)])(subject)
    np.testing.assert_allclose(result.t1.data[0].flip(0), corrector(noisy)[0].voxels, atol=1e-3)
    assert torch.equal(result.labels.data.flip(1), subject.labels.data)
    assert result.t1["mrmend"][0]["artifacts"]["noise"]["repaired"]


def test_scans_side_by_side_get_the_results_of_scans_in_turn(tmp_path, store, shaded, noisy):
    store(tmp_path / "in/a.nii", shaded), store(tmp_path / "in/b.nii", noisy)
    (tmp_path / "in/c.nii").write_text("no scan")
    found = {}
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            reports = correct(tmp_path / "in", tmp_path / f"{threads}")
            rows = check(tmp_path / "in", tmp_path / f"checked{threads}")
            found[threads] = [(each["scan"], each["verdict"]) for each in reports + rows]
    finally:
        torch.set_num_threads(1)
    assert found[1] == found[2]
    assert ("c.nii", "failed") in found[2]
    for name in ("a.nii", "b.nii"):
        one, two = (read_volume(tmp_path / folder / name).voxels for folder in "12")
        np.testing.assert_array_equal(one, two)
