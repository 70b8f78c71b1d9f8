import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from mrmend.page.pictures import REMOVED_RANGE, WHITE, Views
from mrmend.scans.phantom import phantom

SPACING = (3.0, 3.0, 3.0)


def pixels(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("L")).astype(int)


def all_pictures(views, voxels):
    return [views.mosaic(voxels), views.background(voxels), views.removed(voxels, 0 * voxels)]


@pytest.fixture(scope="module")
def scan():
    """A head, its brain, and where its face and its eyes would be."""
    volume, brain = phantom(0, voxel_mm=3)
    x, y, z = 3.0 * (np.indices(brain.shape) - np.argwhere(brain).mean(axis=0)[:, None, None, None])
    front = y[brain].max()
    face = (y > front - 45) & (z < -55) | (y > front + 12) & (z < -10)
    eyes = np.sqrt((np.abs(x) - 32) ** 2 + (y - front + 12) ** 2 + (z + 55) ** 2) < 12
    # A rim of 3 mm is shown around the brain, and interpolation reaches two voxels further.
    face = (face | eyes) & (ndimage.distance_transform_edt(~brain, 3) > 12)
    return (volume.voxels / 680).astype(np.float32), brain, face, eyes


@pytest.mark.parametrize("faces", [False, True])
def test_the_face_reaches_a_picture_only_on_request(scan, faces):
    voxels, brain, face, _ = scan
    views = Views(brain, SPACING, faces)
    pairs = zip(all_pictures(views, voxels), all_pictures(views, voxels + face), strict=True)
    assert [plain != marked for plain, marked in pairs] == [faces] * 3


def test_a_mask_that_leaks_into_the_orbits_shows_no_eye(scan):
    voxels, brain, _, eyes = scan
    views = Views(brain | eyes, SPACING)
    assert all_pictures(views, voxels) == all_pictures(views, voxels + eyes)


def test_without_a_brain_there_is_no_eye_or_mouth(scan):
    voxels, _, face, _ = scan
    views = Views.without_brain(voxels, SPACING)
    face = face & (np.arange(face.shape[2]) < face.shape[2] // 2)
    assert all_pictures(views, voxels) == all_pictures(views, voxels + face)


def test_left_is_on_the_left_in_true_proportion():
    brain = np.ones((100, 50, 1), bool)
    voxels = np.zeros(brain.shape, np.float32)
    voxels[:50, 25:] = WHITE
    picture = pixels(Views(brain, (1, 4, 5), faces=True).mosaic(voxels))
    axial = picture[:200, picture.shape[1] // 2 - 50 :][:, :100]
    assert axial[20:95, 2:48].min() > 240
    assert max(axial[20:, 54:].max(), axial[108:].max()) < 15


def test_removed_is_grey_for_no_change_and_matches_the_mosaic(scan):
    voxels, brain, *_ = scan
    views = Views(brain, SPACING, faces=True)
    for change, grey in [(0, 128), (REMOVED_RANGE, 255), (-REMOVED_RANGE / 2, 64)]:
        picture = pixels(views.removed(voxels, voxels - change))
        assert np.median(picture) == pytest.approx(grey, abs=1)
        assert picture.shape == pixels(views.mosaic(voxels)).shape


def test_the_background_shows_a_faint_ghost(scan):
    _, brain, *_ = scan
    views, ghost = Views(brain, SPACING, faces=True), np.full(brain.shape, 0.02)
    assert np.median(pixels(views.background(ghost))) > 10 * np.median(pixels(views.mosaic(ghost)))


@pytest.mark.parametrize("faces", [False, True])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((1, 1, 1), (0.4, 0.4, 0.4)), ((30, 30, 2), (6, 6, 6)), ((3, 90, 60), (5, 0.4, 1))],
)
def test_odd_volumes(shape, spacing, faces):
    voxels = np.random.default_rng(0).random(shape)
    voxels[0, 0, 0] = np.nan
    whole = Views(np.ones(shape, bool), spacing, faces)
    for views in (whole, Views.without_brain(voxels, spacing, faces)):
        assert all(pixels(picture).size for picture in all_pictures(views, voxels))


def test_a_mask_must_fit(scan):
    voxels, brain, *_ = scan
    with pytest.raises(ValueError, match="empty"):
        Views(brain & False, SPACING)
    with pytest.raises(ValueError, match="mask"):
        Views(brain, SPACING).mosaic(voxels[1:])
