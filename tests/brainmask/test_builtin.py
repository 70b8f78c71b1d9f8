import numpy as np
import pytest
from nibabel import orientations

from mrmend.brainmask.mesh import fill, icosphere
from mrmend.brainmask.strip import millilitres, neck_plane, strip
from mrmend.core.errors import UnusableScanError
from mrmend.core.metrics import dice
from mrmend.scans.io import read_scan, read_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


def test_masks_match_fsl(real_data):
    scores = []
    for path in sorted((real_data / "bet_reference").glob("*_mask.nii.gz")):
        mask = strip(read_scan(str(path).replace("_mask", "")), lowest=0)
        scores.append(dice(mask.voxels, read_volume(path).voxels > 0))
    assert len(scores) == 11
    assert np.median(scores) >= 0.985
    assert min(scores) >= 0.97


def test_a_long_neck_is_cropped(real_data):
    scan = read_scan(real_data / "other_t1" / "siemens_prisma_1mm_T1w.nii.gz")
    assert neck_plane(scan.to_ras()) > 30
    assert 1200 < millilitres(strip(scan)) < 1900


@pytest.mark.parametrize("seed", range(3))
def test_the_brain_of_a_synthetic_head_is_found(seed):
    head, brain = phantom(seed, voxel_mm=3)
    assert dice(strip(head).voxels, brain) > 0.88


def test_axis_order_and_scale_do_not_matter(head):
    turn = np.array([[2, -1], [0, 1], [1, -1]])
    affine = head.affine @ orientations.inv_ornt_aff(turn, head.voxels.shape)
    turned = Volume(orientations.apply_orientation(head.voxels / 1024, turn), affine)
    assert np.array_equal(strip(turned).to_ras().voxels, strip(head).voxels)


def test_the_mesh_is_a_closed_sphere():
    mesh = icosphere()
    assert (len(mesh.vertices), len(mesh.triangles)) == (2562, 5120)
    inside = fill(30 + 20 * mesh.vertices, mesh.triangles, (61, 61, 61))
    radius = np.linalg.norm(np.indices(inside.shape) - 30, axis=0)
    assert inside[radius < 20].all()
    assert not inside[radius > 20.9].any()
    assert fill(20 * mesh.vertices, mesh.triangles, (30, 30, 30))[:10, :10, :10].all()


@pytest.mark.parametrize("kind", ["blank", "nan", "dot"])
def test_what_is_not_a_head_fails(kind, head):
    voxels = np.zeros((64, 64, 64), np.float32)
    voxels[30, 30, 30] = {"nan": np.nan, "dot": 1}.get(kind, 0)
    with pytest.raises(UnusableScanError):
        strip(Volume(voxels, head.affine), lowest=0)
