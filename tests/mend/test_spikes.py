import json

import numpy as np
import pytest
import torch

from mrmend.mend.stages import spike
from mrmend.mend.stages.base import Case
from mrmend.scans.phantom import phantom

SPACING = (2.5, 2.5, 2.5)
RATES = [(1.9, 0.7, -1.1), (-0.4, 2.3, 1.5), (1.2, -1.6, 2.6), (2.7, 1.4, 0.3), (0.9, 0.2, 2.0)]


@pytest.fixture(scope="module")
def scan():
    volume, brain = phantom(1, voxel_mm=2.5)
    return torch.from_numpy(volume.voxels / np.float32(700)), torch.from_numpy(brain > 0)


def striped(clean, amplitude, count, curvature=1.5, real=False):
    x, y, z = torch.meshgrid(*map(torch.arange, clean.shape), indexing="ij")
    image = clean * torch.exp(1j * curvature * ((x / 38 - 1) ** 2 + (y / 46 - 1) * (z / 46 - 1)))
    for index, (a, b, c) in enumerate(RATES[:count]):
        wave = amplitude * (1 - 0.12 * index) * torch.exp(1j * (a * x + b * y + c * z + index))
        image = image + (wave.real if real else wave)
    return image.abs()


def repair(volume):
    return spike.repair(volume, Case(SPACING, True, None))


def gain(clean, spoiled, repaired, where):
    return 20 * np.log10(float((spoiled - clean)[where].norm() / (repaired - clean)[where].norm()))


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize(("amplitude", "count"), [(0.03, 2), (0.08, 5), (0.2, 4)])
def test_several_spikes_in_a_magnitude_are_removed(scan, amplitude, count, stripped):
    clean, brain = scan
    spoiled = striped(clean, amplitude, count) * (brain | (not stripped))
    result = repair(spoiled)
    waves = json.loads(json.dumps(result.details))["waves"]
    assert sum(wave["amplitude"] > amplitude / 3 for wave in waves) == count
    assert gain(clean, spoiled, result.volume, brain) > 10
    if stripped:
        assert not result.volume[~brain].any()
    else:
        assert gain(clean, spoiled, result.volume, clean < 0.05) > 3


def test_real_waves_are_removed(scan):
    clean, brain = scan
    spoiled = striped(clean, 0.2, 2, curvature=0, real=True)
    assert gain(clean, spoiled, repair(spoiled).volume, brain) > 15


def test_a_lesion_keeps_its_contrast(scan):
    clean, brain = scan
    i, j, k = (brain & (clean > 0.8)).nonzero().median(0).values.tolist()
    lesion = torch.zeros_like(brain)
    lesion[i + 8 : i + 11, j : j + 2, k + 6 : k + 8] = True
    results = [repair(striped(each, 0.1, 4)).volume for each in (clean, clean * (1 - 0.4 * lesion))]
    contrast = (results[0] - results[1])[lesion].mean() / (0.4 * clean[lesion].mean())
    assert contrast == pytest.approx(1, abs=0.05)


def test_a_scan_without_spikes_is_left_alone(scan):
    assert repair(scan[0]) is None
    assert repair(scan[0] * scan[1]) is None
