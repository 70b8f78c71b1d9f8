import json

import nibabel
import numpy as np
import pytest
import torch

from mrmend.artifacts import corrupt
from mrmend.quality import ghosts, slices, spikes, zipper
from mrmend.scans.phantom import phantom

SPACING = (2.5, 2.5, 2.5)
DETECTORS = {"spike": spikes, "ghosting": ghosts, "zipper": zipper}


@pytest.fixture(scope="module")
def scan():
    volume, brain = phantom(1, voxel_mm=2.5)
    return torch.from_numpy(volume.voxels / np.float32(700)), torch.from_numpy(brain > 0)


def named(volume, spacing, brain):
    return {n for n, m in DETECTORS.items() if m.measure(volume, spacing, brain)[0] >= m.DOUBTFUL}


@pytest.mark.parametrize(("curvature", "stripped"), [(0, False), (4, False), (2, True)])
def test_stripes_are_counted_and_sized(scan, curvature, stripped):
    clean, brain = scan
    x, y, z = torch.meshgrid(*map(torch.arange, clean.shape), indexing="ij")
    image = clean * torch.exp(1j * curvature * ((x / 38 - 1) ** 2 + (y / 46 - 1) * (z / 46 - 1)))
    for amplitude, (a, b, c) in [(0.06, (1.9, 0.7, -1.1)), (0.03, (-0.4, 2.3, 1.5))]:
        image = image + amplitude * torch.exp(1j * (a * x + b * y + c * z))
    spoiled = image.abs() * brain if stripped else image.abs()
    value, details = spikes.measure(spoiled, SPACING, brain)
    assert value == pytest.approx(np.hypot(0.06, 0.03) / np.sqrt(2), rel=0.15)
    assert details == {"count": 2}
    assert named(spoiled, SPACING, brain) == {"spike"}
    assert spikes.measure(spoiled, SPACING, torch.zeros_like(brain))[1] == {"count": 2}


@pytest.mark.parametrize("name", ["noise", "anisotropy", "blur", "interpolation", "bias", "wrap"])
def test_other_faults_are_not_accused(scan, name):
    clean, brain = scan
    spoiled, _ = corrupt(clean, SPACING, 1, [name, "resampling"], style="scanner")
    assert named(spoiled, SPACING, brain) == set()


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 5), (8, 8, 8), (60, 50, 3), (5, 41, 37)])
@pytest.mark.parametrize("fill", [torch.zeros, torch.ones, torch.rand])
def test_any_grid_gives_a_number_and_no_accusation(shape, fill):
    torch.manual_seed(0)
    volume, spacing = fill(shape), (0.4, 1.0, 6.0)
    for brain in (volume > 2, volume > -1):
        for detector in DETECTORS.values():
            value, details = detector.measure(volume, spacing, brain)
            assert 0 <= value < detector.DOUBTFUL
            json.dumps(details, allow_nan=False)
    assert slices.measure(volume, spacing) == (6.0, {"axis": 2, "interpolated": False})


def test_interpolated_slices_have_their_true_thickness(scan):
    spoiled, (truth,) = corrupt(scan[0], SPACING, 0, ["anisotropy"])
    thickness, details = slices.measure(spoiled, SPACING)
    assert thickness == pytest.approx(2.5 * truth["downsampling"], rel=0.02)
    assert details == {"axis": truth["axis"], "interpolated": True}


def test_real_still_scans_are_not_accused(real_data):
    for path in [*sorted(real_data.glob("ixi/*.nii*"))[:3], *real_data.glob("more_t1/niivue*")]:
        image = nibabel.as_closest_canonical(nibabel.load(path))
        volume = torch.from_numpy(image.get_fdata(dtype=np.float32).copy())
        volume /= float(np.quantile(volume[volume > volume.mean()], 0.8))
        spacing = tuple(map(float, image.header.get_zooms()))
        assert named(volume, spacing, volume < 0) == set()
