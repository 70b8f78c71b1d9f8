"""Seeded properties of headers, and of the parsers of tables and paths."""

import csv
import io
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import voxels

from mrmend.cohorts.inventory import take_inventory
from mrmend.cohorts.spreadsheets import Row, decode, find_rows
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.hashing import slug
from mrmend.core.inputs import File
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.sidecars import Sidecars

angles = st.tuples(*[st.sampled_from([0, 90, 180]) | st.floats(-180, 180)] * 3)


def affine(degrees, shift=0.0, flip=1):
    matrix = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * [9, 8, 7 * flip]
    return nibabel.affines.from_matvec(matrix, [shift, -20, 30])


@given(
    angles,
    angles,
    st.integers(0, 4),
    st.integers(1, 4),
    st.permutations(range(3)),
    st.sampled_from([1, -1]),
)
def test_a_result_keeps_its_scans_header(first, second, sform_code, qform_code, axes, flip):
    image = nibabel.Nifti1Image(voxels(0), None)
    image.set_qform(affine(first, 5, flip), qform_code)
    image.set_sform(affine(second), sform_code)
    image.header.set_dim_info(*axes)
    image.header["descrip"] = "a patient's name"
    with tempfile.TemporaryDirectory() as folder:
        nibabel.save(image, Path(folder, "in.nii"))
        scan = read_volume(Path(folder, "in.nii"))
        write_volume(Path(folder, "out.nii.gz"), scan.from_ras(scan.to_ras().voxels))
        result = nibabel.load(Path(folder, "out.nii.gz"))
        np.testing.assert_array_equal(result.get_fdata(), voxels(0))
    for form in ("get_qform", "get_sform"):
        np.testing.assert_allclose(*(getattr(i.header, form)() for i in (result, image)), atol=1e-5)
    for field in ("qform_code", "sform_code", "dim_info"):
        assert result.header[field] == image.header[field]
    assert result.header["descrip"] == b""


@given(angles, st.integers(3, 6))
def test_a_rounded_quaternion_is_read(degrees, decimals):
    image = nibabel.Nifti1Image(voxels(0), None)
    image.set_qform(affine(degrees), 1)
    content, header = image.to_bytes(), image.header.copy()
    for name in ("quatern_b", "quatern_c", "quatern_d"):
        header[name] = round(float(header[name]), decimals)
    header["vox_offset"] = 352
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.nii").write_bytes(header.binaryblock + content[348:])
        np.testing.assert_allclose(
            read_volume(Path(folder, "a.nii")).affine, affine(degrees), atol=0.8
        )


@given(st.integers(0, 344), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_is_read_or_named(place, damage):
    content = bytearray(nibabel.Nifti1Image(voxels(0), affine((0, 0, 0))).to_bytes())
    content[place : place + len(damage)] = damage
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.nii").write_bytes(content)
        try:
            assert np.isfinite(read_volume(Path(folder, "a.nii")).affine).all()
        except UnusableScanError as error:
            assert folder not in str(error)


cells = st.text(st.sampled_from('ab1é,;|"= '), min_size=1).map(lambda t: " ".join(t.split()) or "x")


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(rows, delimiter, encoding, ending, titled):
    text = io.StringIO()
    lines = [*[["My study"], []] * titled, ["File name", "SUBJECT"], *rows, []]
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(lines)
    columns = {"scan": ["filename"], "subject": ["subject"]}
    found = find_rows(decode(text.getvalue().encode(encoding)), "t", columns, list(columns))
    assert [(row["scan"], row["subject"]) for row in found] == rows


@given(
    st.integers(0, 10**9),
    st.sampled_from(["{}", "{:,}", "I{}", "{}.0", "'{}"]),
    st.text(max_size=6),
)
def test_a_number_is_read_or_refused(number, style, other):
    assert Row("", {"id": style.format(number)}).number("id", "I") == number
    try:
        assert isinstance(Row("", {"id": other}).number("id"), int | None)
    except MrmendError as error:
        assert "whole number" in str(error)


names = st.text(st.sampled_from("aA1_ é-"), min_size=1, max_size=4)
endings = st.sampled_from([".nii", ".NII.GZ", ".img", ".hdr", ".dcm", "", ".nrrd", ".png"])


@given(st.sets(st.builds("{}/{}{}".format, names, names, endings), max_size=12))
def test_every_file_is_in_one_image_and_ids_are_safe_and_unique(sources):
    files = [File(source, source) for source in sorted(sources)]
    images = take_inventory(files, Path("download"))
    assert sorted(file for image in images for file in image.files) == files
    ids = [image.image_id for image in images if not image.reason]
    assert len({each.lower() for each in ids}) == len(ids)
    assert all(slug(each) == each for each in ids)


@given(st.sets(st.sampled_from([
    "T1w.json", "acq-a_T1w.json", "sub-1/sub-1_T1w.json", "sub-1/anat/sub-1_acq-a_T1w.json",
    "T2w.json", "acq-b_T1w.json", "sub-2/sub-2_T1w.json", "sub-1/anat/sub-1_acq-a_run-2_T1w.json",
])))  # fmt: skip
def test_a_bids_image_inherits_the_sidecars_that_apply_from_the_top_down(sources):
    found = Sidecars(File(s, s) for s in sources).of(File("sub-1/anat/sub-1_acq-a_T1w.nii.gz", ""))
    apply = [s for s in sources if not any(w in s for w in ("T2w", "acq-b", "sub-2", "run-2"))]
    assert [file.source for file in found] == sorted(apply, key=len)
