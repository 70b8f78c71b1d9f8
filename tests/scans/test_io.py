import gzip

import nibabel
import numpy as np
import pytest
from support import AFFINE, save, voxels

from mrmend.core.errors import UnusableScanError
from mrmend.scans.io import checked_shape, read_scan, write_volume
from mrmend.scans.volume import Volume

VOXELS = voxels(0)


def with_codes(qform, sform):
    image = nibabel.Nifti1Image(VOXELS, None)
    image.set_qform(AFFINE, qform)
    image.set_sform(AFFINE, sform)
    return image


def in_units(unit, factor):
    image = nibabel.Nifti1Image(VOXELS, AFFINE * [[factor], [factor], [factor], [1]])
    image.header.set_xyzt_units(unit)
    return image


SAME = {
    "big_endian.nii": lambda: nibabel.Nifti1Image(
        VOXELS, AFFINE, nibabel.Nifti1Header(endianness=">")
    ),
    "two.nii.gz": lambda: nibabel.Nifti2Image(VOXELS, AFFINE),
    "pair.img": lambda: nibabel.Nifti1Pair(VOXELS, AFFINE),
    "PAIR.HDR": lambda: nibabel.Nifti1Pair(VOXELS, AFFINE),
    "freesurfer.mgz": lambda: nibabel.MGHImage(VOXELS, AFFINE),
    "UPPER.NII.GZ": lambda: nibabel.Nifti1Image(VOXELS, AFFINE),
    "UPPER.MGZ": lambda: nibabel.MGHImage(VOXELS, AFFINE),
    "singleton.nii": lambda: nibabel.Nifti1Image(VOXELS[..., None], AFFINE),
    "qform.nii": lambda: with_codes(1, 0),
    "sform.nii": lambda: with_codes(0, 2),
    "turned.nii": lambda: nibabel.Nifti1Image(VOXELS, AFFINE).as_reoriented(
        [[1, -1], [2, 1], [0, -1]]
    ),
    "metres.nii": lambda: in_units("meter", 1e-3),
    "microns.nii": lambda: in_units("micron", 1e3),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_reads_the_same(name, tmp_path):
    (folder := tmp_path / "é (1) {x} a.nii.gz").mkdir()
    SAME[name]().to_filename(folder / name)
    scan = read_scan(folder / name).to_ras()
    assert np.array_equal(scan.voxels, VOXELS)
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-4)


def test_scaled_integers_give_true_values_which_are_written_as_floats(tmp_path):
    image = nibabel.Nifti1Image(VOXELS, AFFINE)
    image.header.set_slope_inter(0.25, -3)
    image.header["descrip"] = b"a patient's name"
    image.to_filename(tmp_path / "in.nii")
    write_volume(tmp_path / "out.nii", read_scan(tmp_path / "in.nii"))
    written = nibabel.load(tmp_path / "out.nii")
    assert written.get_data_dtype() == np.float32
    assert np.array_equal(written.get_fdata(), VOXELS * 0.25 - 3)
    assert b"patient" not in (tmp_path / "out.nii").read_bytes()


def test_an_oblique_skewed_grid_is_kept(tmp_path):
    affine = (
        nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, 0.1), [1, 2, 3]) @ AFFINE
    )
    affine[0, 1] += 0.3
    write_volume(tmp_path / "a.nii", Volume(VOXELS, affine))
    np.testing.assert_allclose(read_scan(tmp_path / "a.nii").affine, affine, atol=1e-5)


def test_non_finite_voxels_become_background_and_are_counted(tmp_path, messages, head):
    spoiled = head.voxels.copy()
    spoiled[20, 20, 20:23] = [np.nan, np.inf, -np.inf]
    write_volume(tmp_path / "a.nii", Volume(spoiled, head.affine))
    scan = read_scan(tmp_path / "a.nii")
    assert (scan.voxels != head.voxels).sum() == 3
    assert scan.voxels[20, 20, 20:23].max() < 10
    assert "3 NaN or infinite voxels" in messages.text


def absurd(path):
    header = nibabel.Nifti1Image(VOXELS, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def saving(data, affine=AFFINE):
    return lambda path: nibabel.Nifti1Image(data, affine).to_filename(path)


def flipped(path):
    content = bytearray(gzip.compress(nibabel.Nifti1Image(VOXELS, AFFINE).to_bytes(), 0))
    content[3000] ^= 1
    path.write_bytes(content)


REFUSED = {
    "is damaged": flipped,
    "time series": saving(np.stack([VOXELS] * 3, axis=-1)),
    "not a 3D volume": saving(VOXELS[:, :, 0]),
    "no orientation": lambda path: with_codes(0, 0).to_filename(path),
    "cannot be a head's: 0.001": saving(VOXELS, np.diag([0.001, 0.001, 0.001, 1])),
    "cannot be a head's: 100": saving(VOXELS, np.diag([100, 100, 100, 1])),
    "all voxels are zero": saving(0 * VOXELS),
    "every voxel is NaN": saving(np.nan * VOXELS),
    "complex": saving(VOXELS.astype(np.complex64)),
    "truncated": lambda path: path.write_bytes(save(path).read_bytes()[:-2000]),
    "empty": lambda path: path.touch(),
    "damaged": lambda path: path.write_text("<html>Please log in</html>"),
    "dangling link": lambda path: path.symlink_to(".git/annex/objects/gone"),
    "no such file": lambda path: None,
    "too large": absurd,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_unusable_files_are_refused_by_name(cause, tmp_path):
    REFUSED[cause](tmp_path / "a.nii.gz")
    with pytest.raises(UnusableScanError, match=cause):
        read_scan(tmp_path / "a.nii.gz")


def test_analyze_has_no_orientation_and_a_pair_needs_both_halves(tmp_path):
    nibabel.AnalyzeImage(VOXELS, AFFINE).to_filename(tmp_path / "a.img")
    with pytest.raises(UnusableScanError, match="no orientation"):
        read_scan(tmp_path / "a.img")
    (tmp_path / "a.hdr").unlink()
    with pytest.raises(UnusableScanError, match="hdr file is missing"):
        read_scan(tmp_path / "a.img")


def test_a_whole_head_at_half_a_millimetre_is_within_the_limit():
    assert checked_shape((512, 640, 640)) == (512, 640, 640)


def test_equal_volumes_give_equal_files_that_nibabel_reads(tmp_path):
    voxels = np.random.default_rng(0).random((20, 30, 40), np.float32)
    write_volume(tmp_path / "a.nii.gz", Volume(voxels, np.eye(4)))
    write_volume(tmp_path / "b.nii.gz", Volume(np.asfortranarray(voxels), np.eye(4)))
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii.gz").get_fdata(), voxels)


def test_a_gzip_in_parts_is_read_and_no_flipped_bit_passes(tmp_path):
    write_volume(tmp_path / "plain.nii", Volume(VOXELS, AFFINE))
    content, path = (tmp_path / "plain.nii").read_bytes(), tmp_path / "scan.nii.gz"
    path.write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]) + bytes(64))
    np.testing.assert_array_equal(read_scan(path).voxels, VOXELS)
    packed = gzip.compress(content)
    for place in np.linspace(10, len(packed) - 10, 60, dtype=int):
        path.write_bytes(packed[:place] + bytes([packed[place] ^ 4]) + packed[place + 1 :])
        with pytest.raises(UnusableScanError):
            read_scan(path)
