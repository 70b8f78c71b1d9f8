import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from support import AFFINE, STAMP, converted, read_tsv, save, save_dicom, voxels

from mrmend.scans.dicom import main_outputs
from mrmend.scans.io import read_scan


def edit(paths, **fields):
    for path in paths:
        data = pydicom.dcmread(path)
        data.update(fields)
        data.save_as(path)


def test_voxels_and_their_places_survive(tmp_path):
    save_dicom(tmp_path / "in" / "50% (new)", name="IM{:04}")
    (row,) = converted(tmp_path / "in", tmp_path / "out")[0].values()
    scan = read_scan(tmp_path / "out" / row["path"]).to_ras()
    assert np.array_equal(scan.voxels, voxels(0))
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-4)
    assert row["field_strength"] == "3"


DAMAGE = {
    "missing slice (1 inside": lambda paths: paths[7].unlink(),
    "missing slice at one end": lambda paths: paths[0].unlink(),
    "repeated slice": lambda paths: shutil.copy(paths[3], paths[3].with_name("again.dcm")),
    "time series": lambda paths: [shutil.copy(p, p.with_name(f"b{p.name}")) for p in paths],
    "truncated": lambda paths: paths[5].write_bytes(paths[5].read_bytes()[:-200]),
    "too large": lambda paths: edit(paths, Rows=60000, Columns=60000),
    "not a magnitude": lambda paths: edit(paths, ImageType=["ORIGINAL", "PRIMARY", "P"]),
    "modality": lambda paths: edit(paths, Modality="PT"),
    "no DICOM image": lambda paths: [path.write_text("text") for path in paths],
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_series_is_skipped_with_its_reason(cause, tmp_path):
    save(tmp_path / "in" / "good.nii")
    DAMAGE[cause](save_dicom(tmp_path / "in" / "bad"))
    scans, skipped = converted(tmp_path / "in", tmp_path / "out")
    assert list(scans) == ["good"]
    assert cause in skipped["bad"]


def test_series_in_one_folder_are_told_apart_and_phase_images_left_out(tmp_path):
    folder = tmp_path / "in"
    save_dicom(folder, 1, "t1_mprage", "A1", "a{}.dcm")
    phase = save_dicom(folder, 1, "t1_mprage", "A1", "p{}.dcm")
    edit(phase, ImageType=["ORIGINAL", "PRIMARY", "P"])
    save_dicom(folder, 2, "Sag MPRAGE", "B2", "b{}.dcm")
    save_dicom(folder, 3, "Ax FLAIR", "B2", "c{}.dcm")
    scans, skipped = converted(folder, tmp_path / "out")
    assert len({row["subject"] for row in scans.values()}) == len(scans) == 2
    assert skipped == {"c1.dcm": "not a T1: its description says 'flair'"}


def test_the_header_links_a_persons_folders_and_none_of_it_leaks(tmp_path, mrmend, messages):
    secrets = {
        "PatientName": "Secret^Name",
        "PatientBirthDate": "19470311",
        "InstitutionName": "Hushed Clinic",
        "ImageComments": "Secret note",
    }
    for seed, (folder, patient) in enumerate(
        [("x", "MRN554433"), ("y", "MRN554433"), ("z", "MRN99887"), ("cut", "MRN1212")]
    ):
        paths = save_dicom(tmp_path / "in" / folder, seed, patient=patient)
        edit(paths, **secrets)
    paths[4].unlink()
    status, printed = mrmend("convert", tmp_path / "in", "-o", tmp_path / "out")
    x, y, z = (
        row["subject"]
        for row in sorted(read_tsv(tmp_path / "out" / "scans.tsv"), key=lambda r: r["source"])
    )
    assert (status, x == y != z) == (0, True)
    written = (printed + messages.text).encode()
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        with nibabel.openers.Opener(path) as file:
            written += path.name.encode() + file.read()
    for secret in ("Secret", "19470311", "Hushed", "MRN", "554433"):
        assert secret.encode() not in written


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("scan scan_Eq_1", "scan_Eq_1"),
        ("scan_e1 scan_e2 scan_e1_ph", "scan_e1"),
        ("scan scan_real scan_imaginary scan_ROI1", "scan"),
        ("scana", "scana"),
    ],
)
def test_the_right_one_of_dcm2niixs_files_is_taken(written, kept):
    assert main_outputs([Path(f"{name}.nii") for name in written.split()]) == [Path(f"{kept}.nii")]


def test_real_series_in_adnis_layout(real_data, tmp_path):
    def unpack(name, image):
        folder = tmp_path / "in" / "ADNI" / f"002_S_000{image}" / "MPRAGE" / STAMP / f"I{image}"
        with zipfile.ZipFile(real_data / "dicom" / f"{name}.zip") as archive:
            archive.extractall(folder)
        return folder

    unpack("philips_classic_1mm", 1)
    unpack("siemens_enhanced_2mm", 2)
    (unpack("philips_classic_1mm", 3) / "0085.dcm").unlink()
    (unpack("philips_classic_1mm", 4) / "0170.dcm").unlink()
    scans, skipped = converted(tmp_path / "in", tmp_path / "out")
    assert scans.keys() == {"I1", "I2"}
    assert ["missing slice" in reason for reason in skipped.values()] == [True, True]
    philips, siemens = (
        read_scan(tmp_path / "out" / row["path"]).to_ras() for row in scans.values()
    )
    assert sorted(philips.voxels.shape) == [170, 256, 256]
    np.testing.assert_allclose(siemens.spacing, 2, atol=0.05)
