"""The solver of sudden moves, against moves that TorchIO itself makes."""

import numpy as np
import pytest
import torch
import torchio
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mrmend.core.metrics import psnr
from mrmend.mend.scan import load_shipped
from mrmend.mend.stages.motion.registration import register
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume

SPACING = (4.0, 4.0, 4.0)
DEGREES, SHIFTS = np.array([[5.0, -3, 2], [-4, 2, 6]]), np.array([[3.0, -5, 2], [-4, 2, -3]])


@pytest.fixture(scope="module")
def clean():
    head = phantom(3, voxel_mm=3)[0]
    cube = torch.from_numpy(conform(Volume(head.voxels.astype(np.float32), head.affine), 64).voxels)
    return (cube * (cube > 0.05)).contiguous()


def with_moves(clean, times):
    motion = torchio.Motion(DEGREES, SHIFTS, np.array(times), "linear")
    return motion(torchio.ScalarImage(tensor=clean[None], affine=np.diag([*SPACING, 1]))).data[0]


def test_registration_finds_a_pose_that_scipy_made(clean):
    pose = np.array([4.0, -6.0, 3.0, 5.0, -2.0, 7.0])
    turn, centre = Rotation.from_rotvec(pose[:3], degrees=True).as_matrix(), np.full(3, 31.5)
    moved = ndimage.affine_transform(clean.numpy(), turn, centre + turn @ (pose[3:] / 4 - centre))
    found, match = register(clean, torch.from_numpy(moved), SPACING, range(6, 16))
    np.testing.assert_allclose(found, pose, atol=1)  # It is only the solver's starting point.
    assert match > 0.7


@pytest.mark.parametrize(
    ("times", "fewest", "gain"), [((0.38, 0.68), 2, 15), ((0.3, 0.62), 0, 0), ((0.28, 0.7), 0, 0)]
)
def test_moves_are_solved_or_left_but_never_invented(clean, times, fewest, gain):
    """On so coarse a grid, the solver gives up on the last two."""
    moved, mend = with_moves(clean, times), load_shipped()
    result, (found,) = mend.repair(moved, SPACING, ["motion"])
    before, after = (psnr(float((volume - clean).square().mean())) for volume in (moved, result))
    solved = np.reshape(found.get("degrees", []), (-1, 1, 3))
    assert (found["axis"], len(solved) >= fewest, after > before + gain) == (2, True, True)
    # TorchIO's angles are about LPS axes.
    assert (np.abs(solved - DEGREES * [-1, -1, 1]).max(2).min(1) < 0.5).all()
    assert mend.repair(clean, SPACING, ["motion"])[1] == []


def test_moves_are_solved_under_noise(clean):
    noise = 0.01 * torch.randn(clean.shape, generator=torch.manual_seed(0))
    moved = with_moves(clean, (0.38, 0.68)) + noise
    result, (_, found) = load_shipped().repair(moved, SPACING, ["noise", "motion"])
    before, after = (psnr(float((volume - clean).square().mean())) for volume in (moved, result))
    np.testing.assert_allclose(found["degrees"], DEGREES * [-1, -1, 1], atol=0.5)
    assert after > before + 7.5  # Half of what is asked without noise.
