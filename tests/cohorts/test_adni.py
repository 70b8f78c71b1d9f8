import re
import zipfile

import nibabel
import numpy as np
import pytest
from support import STAMP, converted, save_adni, save_dicom, voxels, zip_files

from mrmend.cohorts.selection import Selection
from mrmend.core.errors import MrmendError
from mrmend.study.settings import resolve

SUBJECT = "002_S_0295"
SCALED = "MPR__GradWarp__B1_Correction__N3__Scaled"
WANTED = [
    *("MPRAGE", "MP-RAGE", "MP RAGE SAGITTAL", "MP-RAGE REPEAT", "MPRAGE GRAPPA2", "MPRAGE SENSE2"),
    *("MPRAGE_S2_DIS3D", "Accelerated Sagittal MPRAGE", "Accelerated Sagittal MPRAGE (MSV21)"),
    *("Accelerated Sagittal MPRAGE REPEAT", "Accelerated Sagittal MPRAGE_ND", "IR-FSPGR"),
    *("Sag IR-SPGR", "Accelerated Sag IR-FSPGR", "3D_T1_SAG", "MPRGE", "MPARGE repeat", "MP-RAG"),
    *("MPRAGEREPEAT", "Sag IR-FSPG", "MPR", "MPR-R", "MPR; ; N3; Scaled_2", "MT1; N3m"),
    *("MPR-R; GradWarp; B1 Correction; N3; Scaled", "MT1; GradWarp; N3m", "t1_mpr_sag_p2_iso"),
]
UNWANTED = [
    *(
        "3 Plane Localizer",
        "AAHead_Scout_MPR_sag",
        "B1-Calibration Body",
        "Field Mapping",
        "Axial DTI",
    ),
    *("Sagittal_3D_FLAIR_MPR_Cor", "Accelerated_Sagittal_MPRAGE_MPR_Cor", "QC Phantom MPRAGE"),
    *("Axial T2 Star", "Axial PD/T2 FSE", "Axial rsfMRI (Eyes Open)", "Axial 3D PASL", "HarP 135"),
    *("MPR; GradWarp; B1 Correction; Mask", "HHP 6 DOF AC-PC registered MPRAGE", "Coreg, Avg"),
]


@pytest.fixture
def download(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def reasons_by_id(skipped):
    return {re.findall(r"I\d+", source)[-1]: reason for source, reason in skipped.items()}


@pytest.mark.parametrize("description", WANTED + UNWANTED)
def test_descriptions(description):
    selection = Selection(resolve({})["patterns"], None, [])
    for spelling in (description, re.sub("[ ;()/]", "_", description)):
        assert (selection.by_description(spelling) == "") == (description in WANTED)


def test_one_level_of_each_acquisition_is_kept_and_all_else_is_accounted_for(download, tmp_path):
    for image, description in enumerate(["MPRAGE", SCALED, "MPR__GradWarp", f"{SCALED}_Mask"], 1):
        save_adni(download, SUBJECT, description, 10, image)
    save_adni(download, SUBJECT, "MP-RAGE_REPEAT", 11, 5)
    save_adni(download, "135_S_10001", "MT1__N3m", 12, 6, leaf="S")
    save_adni(download, "135_S_10002", "MT1__N3m", 13, 7, leaf="S")
    save_adni(download, "135_S_10002", "MT1__N3m", 13, 8, leaf="S")
    save_adni(download, "381_S_10004", "MPRAGE", 14, 9)
    save_adni(download, "002_P_0001", "MPRAGE", 15, 10)
    scans, skipped = converted(download, tmp_path / "out")
    subjects = {"I2": SUBJECT, "I5": SUBJECT, "I6": "135_S_10001", "I8": "135_S_10002"}
    assert {key: row["subject"] for key, row in scans.items()} == subjects
    assert [scans[key]["processing"] for key in ("I2", "I5")] == [
        "MPR+GradWarp+B1+N3+Scaled",
        "original",
    ]
    reasons = reasons_by_id(skipped)
    assert reasons.keys() == {"I1", "I3", "I4", "I7", "I9", "I10"}
    assert "kept as I2" in reasons["I1"]
    assert "withdrew" in reasons["I9"]
    assert np.array_equal(
        nibabel.load(tmp_path / "out" / scans["I2"]["path"]).get_fdata(), voxels(2)
    )


def test_a_damaged_level_gives_way_to_the_next(download, tmp_path):
    save_adni(download, SUBJECT, SCALED, 10, 2).write_bytes(b"")
    save_adni(download, SUBJECT, "MPR__GradWarp", 10, 1)
    scans, skipped = converted(download, tmp_path / "out")
    assert list(scans) == ["I1"]
    assert "empty" in reasons_by_id(skipped)["I2"]


def test_the_nd_twin_is_dropped_only_beside_its_corrected_twin(download, tmp_path):
    name = "Accelerated_Sagittal_MPRAGE"
    save_adni(download, SUBJECT, name, 1, 1)
    save_adni(download, SUBJECT, f"{name}_ND", 2, 2, stamp="2011-06-02_07_58_52.0")
    save_adni(download, SUBJECT, f"{name}_ND", 3, 3, stamp="2012-01-01_10_00_00.0")
    scans, skipped = converted(download, tmp_path / "out")
    assert scans.keys() == {"I1", "I3"}
    assert "distortion" in reasons_by_id(skipped)["I2"]


def test_zips_merge_and_give_what_the_unpacked_tree_gives(download, tmp_path):
    folder = download / "ADNI" / SUBJECT / "MPRAGE" / STAMP
    slices = save_dicom(folder / "I1", 1, name="MPRAGE_(MSV21)_{}.dcm")
    for image in (2, 3):  # One S folder with two images, told apart by their names.
        name = f"ADNI_{SUBJECT}_MR_MPRAGE_br_raw_20110602_{{}}_S{image}_I{image}.dcm"
        slices += save_dicom(folder / "S2", image, name=name)
    nifti = save_adni(download, "003_S_1000", SCALED, 4, 4)
    zip_files(tmp_path / "zips" / "a (1).zip", download, [*slices[::2], nifti])
    zip_files(tmp_path / "zips" / "b.ZIP", download, [*slices[1::2], slices[0], nifti])
    unpacked, _ = converted(download, tmp_path / "one")
    zipped, skipped = converted(tmp_path / "zips", tmp_path / "two")
    assert unpacked.keys() == {"I1", "I2", "I3", "I4"}
    assert {k: r["checksum"] for k, r in zipped.items()} == {
        k: r["checksum"] for k, r in unpacked.items()
    }
    assert ["duplicate" in reason for reason in skipped.values()] == [True]
    assert not list((tmp_path / "two").glob(".scratch*"))


def test_a_folder_deep_in_the_tree_is_still_adni(download, tmp_path):
    save_dicom(download / "ADNI" / SUBJECT / "MPRAGE" / STAMP / "I7")
    scans, _ = converted(download / "ADNI" / SUBJECT / "MPRAGE", tmp_path / "out")
    assert scans["I7"]["subject"] == SUBJECT


def test_bad_zips_are_named_and_nothing_escapes(download, tmp_path):
    content = save_adni(download, SUBJECT, "MPRAGE", 1, 1).read_bytes()
    with zipfile.ZipFile(download / "odd.zip", "w") as archive:
        for name in (
            "../../escaped.nii",
            f"{tmp_path}/absolute.nii",
            "inner.zip",
            "__MACOSX/._a.nii",
        ):
            archive.writestr(name, content)
        archive.writestr("flipped.nii", content[:-4] + b"mark")
    (download / "odd.zip").write_bytes(
        (download / "odd.zip").read_bytes().replace(b"mark", b"mork")
    )
    (download / "cut.zip").write_bytes((download / "odd.zip").read_bytes()[:3000])
    scans, skipped = converted(download, tmp_path / "out")
    assert list(scans) == ["I1"]
    assert len(skipped) == 5
    assert "unsafe" in skipped["odd.zip/../../escaped.nii"]
    assert "truncated" in skipped["cut.zip"]
    assert "CRC" in skipped["odd.zip/flipped.nii"]
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


QUALITY = {
    "MAYOADIRL_MRI_IMAGEQC_12_08_15.csv": "loni_image,series_quality\nI1001,4\nI1003,2\nI1004,−1\n",
    "MRIQC_02Jan2027.csv": '"LONIImage","SeriesQC"\r\n"1001","4"\r\n"1003","3"\r\n"1004",""\r\n',
    "MRIQUALITY.csv": "LONIUID,PASS\nS10,0\n11,1\n",
    "semicolons.csv": "sep=;\nExport\n\n LONI Image ;Series QC;\n1.001;4,0;\n;;\n1003,00;1,0;\n",
    "renamed.tsv": "\ufeffloni_image\tseries_quality\n1,001\t4.0\n1003.0\t1\n1001\t1\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", QUALITY)
def test_a_failed_original_takes_its_processed_images_with_it(name, encoding, download, tmp_path):
    for description, series, image in [
        ("MPRAGE", 10, 1001),
        (SCALED, 10, 1002),
        ("MPRAGE", 11, 1003),
        ("MPRAGE", 12, 1004),
    ]:
        save_adni(download, SUBJECT, description, series, image)
    (download / name).write_bytes(QUALITY[name].encode(encoding))
    scans, skipped = converted(download, tmp_path / "out")
    assert {key: row["quality"] for key, row in scans.items()} == {"I1003": "pass", "I1004": ""}
    assert set(skipped.values()) == {f"it failed quality control in {name}"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,grade\n1,4\n", "has no columns"),
        ("loni_image,series_quality\n1,7\n", "line 2: the grade 7"),
        ("loni_image,series_quality\n1.23457E+06,4\n", "line 2.*written out in full"),
    ],
)
def test_an_unclear_quality_table_stops_the_run(text, cause, download, tmp_path):
    save_adni(download, SUBJECT, "MPRAGE", 1, 1)
    (download / "MRIQC.csv").write_text(text)
    with pytest.raises(MrmendError, match=cause):
        converted(download, tmp_path / "out")


@pytest.mark.parametrize(
    "header", ['"Image Data ID","Subject","Group"', "Image ID,Subject ID,Research Group"]
)
def test_the_collection_csv_adds_what_it_knows(header, download, tmp_path):
    for image in (1, 2, 3):
        save_adni(download, SUBJECT, "MPRAGE", image, image)
    rows = f"{header},Age,Acq Date,Imaging Protocol\n"
    rows += f"I1,{SUBJECT},CN,85,6/2/2011,Field Strength=1.5\n2,{SUBJECT},Démence,85.5,,\n"
    (download / "collection.csv").write_bytes(rows.encode("cp1252"))
    scans, _ = converted(download, tmp_path / "out")
    facts = [(row["group"], row["age"], row["field_strength"]) for row in scans.values()]
    assert facts == [("CN", "85", "1.5"), ("Démence", "85.5", ""), ("", "", "")]


def test_include_and_exclude(download, tmp_path):
    for description, series, image in [
        ("MPR__GradWarp", 1, 1),
        (SCALED, 1, 2),
        ("MPRAGE", 2, 3),
        ("MPRAGE", 3, 4),
    ]:
        save_adni(download, SUBJECT, description, series, image)
    (tmp_path / "set.csv").write_text("Subject,Image.ID\nx,1\nx,3\n")
    assert converted(download, tmp_path / "a", include=[1, "I3"])[0].keys() == {"I1", "I3"}
    scans, skipped = converted(
        download, tmp_path / "b", include=str(tmp_path / "set.csv"), exclude="I3"
    )
    assert scans.keys() == {"I1"}
    assert "exclude" in reasons_by_id(skipped)["I3"]
    assert "include" in reasons_by_id(skipped)["I4"]
