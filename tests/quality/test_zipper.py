import json

import numpy as np
import pytest
import torch

from mrmend.quality import zipper
from mrmend.scans.phantom import phantom

SPACING = (2.5, 2.0, 2.25)


@pytest.fixture(scope="module")
def scan():
    volume, brain = phantom(1, voxel_mm=2.5)
    return torch.from_numpy(volume.voxels / np.float32(700)), torch.from_numpy(brain > 0)


def slab(shape, slopes, middle, width):
    places = torch.meshgrid(*(torch.arange(n) - n // 2 for n in shape), indexing="ij")
    height = sum(slope * place for slope, place in zip(slopes, places, strict=True)) - middle
    return (height > -0.5) & (height <= width - 0.5)


def white(shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize(
    ("slopes", "width"), [((1, 0, 0), 1), ((0, 1, 0), 3), ((0.1, -0.3, 1), 2), ((0.2, 1, 0), 2)]
)
def test_a_noisy_plane_is_sized_and_covered(scan, slopes, width, stripped):
    clean, brain = scan
    plane = slab(clean.shape, slopes, 8, width)
    spoiled = (clean + 0.2 * plane * white(clean.shape)).abs() * (brain | (not stripped))
    value, details = zipper.measure(spoiled, SPACING, brain)
    assert value == pytest.approx(0.2, rel=0.3)
    (found,) = json.loads(json.dumps(details))["planes"]
    normal = np.divide(slopes, SPACING)
    assert np.dot(found["normal"], normal) / np.linalg.norm(normal) > 0.998
    weights = zipper.weights(clean.shape, SPACING, [found])
    assert weights[plane & brain].min() > 0.9
    assert weights.min() == 0
    assert weights.sum() < (width + 4.5) / width * plane.sum()


def test_two_patterned_planes_are_both_found(scan):
    clean, brain = scan
    planes = slab(clean.shape, (0, 0, 1), -5, 1) | slab(clean.shape, (0, 0, 1), 15, 1)
    pattern = 0.2 * (-1) ** torch.arange(clean.shape[1])[:, None]
    _, details = zipper.measure((clean + planes * pattern).abs(), SPACING, brain)
    offsets = sorted(plane["offset_mm"] / SPACING[2] for plane in details["planes"])
    assert offsets == pytest.approx([46 - 5, 46 + 15], abs=0.6)


def test_a_step_in_the_noise_is_no_zipper(scan):
    clean, brain = scan
    half = slab(clean.shape, (0, 1, 0), 0, 100)
    value, details = zipper.measure(clean + 0.2 * half * white(clean.shape), SPACING, brain)
    assert value < zipper.DOUBTFUL
    assert not zipper.weights(clean.shape, SPACING, details["planes"]).any()
