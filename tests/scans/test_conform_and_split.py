from collections import Counter

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from mrmend.cohorts.split import side_of, split
from mrmend.core.errors import MrmendError
from mrmend.core.head import head_mask
from mrmend.scans.conform import conform
from mrmend.scans.io import read_scan
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


def world_centroid(volume):
    return nibabel.affines.apply_affine(volume.affine, ndimage.center_of_mass(volume.voxels))


@pytest.mark.parametrize("size", [32, 64, 128])
def test_the_cube_is_ras_centred_normalised_and_in_the_same_place(head, size):
    cube = conform(head, size)
    assert cube.voxels.shape == (size,) * 3
    assert cube.spacing == (256 / size,) * 3
    assert nibabel.aff2axcodes(cube.affine) == ("R", "A", "S")
    assert np.percentile(cube.voxels, 99.9) == pytest.approx(1)
    np.testing.assert_allclose(world_centroid(cube), world_centroid(head), atol=1)
    centre = ndimage.center_of_mass(head_mask(cube.voxels, cube.spacing))
    np.testing.assert_allclose((np.array(centre) + 0.5) * 256 / size, 128, atol=8)


def test_storage_scale_offset_and_obliquity_do_not_matter(head):
    expected = conform(head, 32).voxels
    turned = nibabel.Nifti1Image(head.voxels, head.affine).as_reoriented([[2, -1], [0, -1], [1, 1]])
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, -0.1, 0.15))
    for voxels, affine, tolerance in [
        (turned.get_fdata(dtype=np.float32), turned.affine, 1e-5),
        (head.voxels, tilt @ head.affine, 1e-5),
        (head.voxels * 1e-9, head.affine, 1e-5),
        (head.voxels * 1e9, head.affine, 1e-5),
        (head.voxels + 5000, head.affine, 0.01),
        (head.voxels - 1024, head.affine, 0.01),
    ]:
        np.testing.assert_allclose(
            conform(Volume(voxels, affine), 32).voxels, expected, atol=tolerance
        )


def test_downsampling_does_not_alias(head):
    stripes = 200 * (-1) ** np.arange(head.voxels.shape[1], dtype=np.float32)[:, None]
    striped = head.voxels + stripes * ndimage.binary_erosion(head.voxels > 330)
    difference = conform(Volume(striped, head.affine), 32).voxels - conform(head, 32).voxels
    assert np.abs(difference[12:20, 12:20, 16:20]).mean() < 0.04  # Aliased, it would be 0.3.


@pytest.mark.parametrize("kind", ["long neck", "stripped", "defaced", "thick slices"])
def test_no_brain_is_cut_away(kind):
    head, brain = phantom(1, voxel_mm=4)
    voxels, affine = head.voxels.astype(np.float32), head.affine.copy()
    points = nibabel.affines.apply_affine(affine, np.argwhere(brain))
    if kind == "long neck":
        voxels = np.concatenate([np.full((*voxels.shape[:2], 50), 600, np.float32), voxels], axis=2)
        affine[2, 3] -= 200
    elif kind == "stripped":
        voxels *= brain
    elif kind == "defaced":
        voxels[:, 40:, :25] = 0
    else:
        voxels, affine = voxels[:, :, ::2], affine @ np.diag([1, 1, 2, 1])
    cube = conform(Volume(voxels, affine), 64)
    indices = nibabel.affines.apply_affine(np.linalg.inv(cube.affine), points)
    assert indices.min() > 3
    assert indices.max() < 60


def test_real_heads_fit_in_the_cube(real_data):
    for path in [*(real_data / "other_t1").iterdir(), next((real_data / "ixi").iterdir())]:
        cube = conform(read_scan(path), 64)
        mask = head_mask(cube.voxels, cube.spacing)
        assert 2500 < mask.sum() * 0.064 < 6500, path
        assert not mask[:, :, -2:].any(), path


def scans_of(*subjects):
    return [
        {"subject": s, "image_id": f"{s}_{i}", "checksum": str(i)} for i, s in enumerate(subjects)
    ]


def test_the_split_is_80_20_and_stable_as_subjects_are_added():
    subjects = [f"sub-{index}" for index in range(4000)]
    sides = {row["subject"]: row["split"] for row in split(scans_of(*subjects))}
    shares = {side: count / 4000 for side, count in Counter(sides.values()).items()}
    assert shares == pytest.approx({"train": 0.7, "validation": 0.1, "test": 0.2}, abs=0.02)
    assert all(sides[row["subject"]] == row["split"] for row in split(scans_of(*subjects[:60] * 2)))


def test_an_empty_side_takes_one_subject_and_says_so(messages):
    subjects = [name for name in map(str, range(30)) if side_of(name) == "train"][:5]
    sides = Counter(row["split"] for row in split(scans_of(*subjects)))
    assert sides == {"train": 3, "validation": 1, "test": 1}
    assert messages.text.count("was empty") == 2
    with pytest.raises(MrmendError, match="need 3 subjects"):
        split(scans_of("a", "a", "b"))


def test_identical_volumes_pull_their_subjects_onto_one_side():
    names = [f"p{index}" for index in range(40)]
    tested, trained = (next(n for n in names if side_of(n) == side) for side in ("test", "train"))
    scans = scans_of(*names, tested, trained)
    scans[-1]["checksum"] = scans[-2]["checksum"]
    linked = [row for row in split(scans) if row["scan"].split("_")[0] in (tested, trained)]
    assert len(linked) == 4
    assert len({(row["subject"], row["split"]) for row in linked}) == 1
