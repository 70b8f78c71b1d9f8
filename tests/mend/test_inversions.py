"""The stages that need no training, against TorchIO's artifacts and the scanner style's."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import ndimage

from mrmend.artifacts import anisotropy, corrupt, replay
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.core.errors import MrmendError
from mrmend.core.metrics import psnr
from mrmend.mend.pipeline import Mend
from mrmend.mend.scan import load_shipped
from mrmend.networks import tiling
from mrmend.quality import noise
from mrmend.scans.phantom import phantom

SPACING = (2.5, 2.5, 2.5)


@pytest.fixture(scope="module")
def clean():
    """77×93×93 voxels, with the air masked out as many scanners do."""
    voxels = torch.from_numpy(phantom(1, voxel_mm=2.5)[0].voxels / np.float32(950))
    return voxels * (voxels > 0.05)


@pytest.fixture(scope="module")
def mend():
    torch.manual_seed(0)
    return Mend(width=4, attention=0).eval()


def score(volume, clean):
    return psnr(float((volume - clean).square().mean()))


def test_a_clean_volume_comes_back_bit_for_bit(mend, clean):
    result, findings = mend.repair(clean, SPACING)
    assert findings == []
    assert torch.equal(result, clean)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "least"), [("spike", 55), ("ghosting", 50), ("blur", 42)])
def test_torchios_artifact_is_named_and_inverted(mend, clean, name, least, seed):
    spoiled, (truth,) = corrupt_with_torchio(clean, SPACING, seed, [name])
    result, (found,) = mend.repair(spoiled, SPACING)
    assert found["name"] == name
    assert score(result, clean) > max(least, min(59, score(spoiled, clean) + 0.3))
    for key in {"axis", "num_ghosts"} & set(truth):
        assert found[key] == pytest.approx(truth[key], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_depth_of_ghosts_is_found_under_noise(mend, clean, seed):
    spoiled, (truth,) = corrupt_with_torchio(clean, SPACING, seed, ["ghosting"])
    noisy = spoiled + 0.01 * torch.randn(clean.shape, generator=torch.manual_seed(seed))
    result, (found,) = mend.repair(noisy, SPACING, ["ghosting"])
    assert found["intensity"] == pytest.approx(truth["intensity"], abs=0.04)
    assert score(result, clean) > score(noisy, clean) + 2


@pytest.mark.parametrize("axis", range(3))
def test_blur_is_found_under_noise_and_none_is_invented(clean, axis):
    widths = 2.0 * np.eye(3)[axis]
    blurred = torch.from_numpy(ndimage.gaussian_filter(clean.numpy(), widths / SPACING))
    noise = 0.01 * torch.randn(clean.shape, generator=torch.manual_seed(axis))
    mend, stages = load_shipped(), ["noise", "blur"]
    result, (_, found) = mend.repair(blurred + noise, SPACING, stages)
    assert found["std"] == pytest.approx(widths, abs=0.5)
    assert score(result, clean) > score(blurred, clean) + 2
    assert [each["name"] for each in mend.repair(clean + noise, SPACING, stages)[1]] == ["noise"]


@pytest.mark.parametrize("seed", range(3))
def test_the_measured_planes_of_thick_slices_are_recovered(mend, clean, seed):
    spoiled, (truth,) = corrupt_with_torchio(clean, SPACING, seed, ["anisotropy"])
    result, (found,) = mend.repair(spoiled, SPACING)
    assert found["downsampling"] == pytest.approx(truth["downsampling"], abs=0.01)
    errors = (result - clean).abs().movedim(truth["axis"], 0).amax((1, 2))
    planes, _ = anisotropy.factors(len(errors), truth["downsampling"])
    assert (errors[planes] < 0.01).float().mean() > 0.9


def test_severity_is_the_error_in_the_head(mend, clean):
    spoiled, _ = corrupt_with_torchio(clean, SPACING, 0, ["ghosting"])
    error = float((spoiled - clean)[clean > 0].square().mean().sqrt())
    assert mend.repair(spoiled, SPACING)[1][0]["severity"] == pytest.approx(error, rel=0.2)


def test_stripes_between_the_samples_of_kspace_are_removed(mend, clean):
    x, y, z = torch.meshgrid(*map(torch.arange, clean.shape), indexing="ij")
    striped = clean + 0.1 * torch.sin(0.83 * x + 0.31 * y - 1.27 * z + 1)
    assert score(mend.repair(striped, SPACING, ["spike"])[0], clean) > 45


@pytest.mark.parametrize("amplitude", [0.04, 0.25])
def test_a_spike_in_a_magnitude_image_is_removed(mend, clean, amplitude):
    spike = {"position": [0.8, 0.3, 0.65], "amplitude": amplitude, "angle": 1.0}
    spoiled = replay(clean, SPACING, [{"name": "spike", "style": "scanner", "phase": 3, **spike}])
    result, _ = mend.repair(spoiled, SPACING, ["spike"], native=True)
    assert score(result, clean) > score(spoiled, clean) + 7


@pytest.mark.parametrize("style", ["torchio", "scanner"])
@pytest.mark.parametrize("seed", range(4))
def test_noise_is_measured(clean, style, seed):
    (truth,) = corrupt(clean, SPACING, seed, ["noise"], style=style)[1]
    spoiled = replay(clean, SPACING, [truth | ({"unevenness": 0} if "protocol" in truth else {})])
    sigma, rician = noise.measure(spoiled, SPACING)
    assert rician == (style == "scanner")
    assert sigma == pytest.approx(truth["std"], rel=0.12)


def test_only_limits_the_repairs(mend, clean):
    spoiled, _ = corrupt_with_torchio(clean, SPACING, 0, ["spike", "ghosting"])
    assert [found["name"] for found in mend.repair(spoiled, SPACING)[1]] == ["spike", "ghosting"]
    assert [found["name"] for found in mend.repair(spoiled, SPACING, ["spike"])[1]] == ["spike"]
    with pytest.raises(MrmendError, match="Did you mean 'noise'"):
        mend.repair(spoiled, SPACING, ["nois"])


@pytest.mark.parametrize("seed", range(12))
def test_any_grid_and_any_draw_give_a_finite_volume_of_that_grid(mend, clean, seed):
    random = np.random.default_rng(seed)
    shape, spacing = random.integers(8, 60, 3), random.uniform(0.5, 6, 3)
    volume = torch.nn.functional.interpolate(clean[None, None], tuple(shape))[0, 0]
    names = random.choice(["spike", "ghosting", "noise", "motion", "blur", "anisotropy"], 2)
    spoiled, _ = corrupt(volume, spacing, seed, names, style="both")
    result, _ = mend.repair(spoiled, spacing, native=bool(seed % 2))
    assert result.shape == volume.shape
    assert result.isfinite().all()


def test_tiles_cover_a_large_volume_once_and_stay_small():
    shape = torch.Size((352, 512, 500))
    tiles = tiling.tiles(shape)
    assert sum(np.prod([part.stop - part.start for *_, part in t]) for t in tiles) == shape.numel()
    largest = max(np.prod([part.stop - part.start for part, *_ in t]) for t in tiles)
    assert largest < 1.2 * tiling.TILE_VOXELS


@pytest.mark.parametrize("amplitude", [0.07, 0.2])
def test_a_magnitude_spike_under_noise_leaves_no_pattern_in_the_air(mend, clean, amplitude):
    spike = {"name": "spike", "position": [0.7, 0.3, 0.62], "amplitude": amplitude, "angle": 1.0}
    faults = [spike, {"name": "noise", "std": 0.03, "seed": 0}]
    spoiled = replay(clean, SPACING, [each | {"style": "scanner", "phase": 0} for each in faults])
    result, (found,) = mend.repair(spoiled, SPACING, ["spike"], native=True)
    assert found["waves"][0]["amplitude"] == pytest.approx(amplitude, rel=0.1)
    assert result[clean == 0].square().mean().sqrt() < 0.042 + amplitude / 6  # Noise alone: 0.042.


def test_a_scan_is_repaired_in_memory_without_the_correction_package():
    code = (
        "import sys; from mrmend.mend import scan; from mrmend.scans.phantom import phantom\n"
        "assert not scan.repair_scan(phantom(0, 6)[0], scan.load_shipped())[1]['changed']\n"
        "assert not {'mrmend.correction', 'pandas', 'torchio', 'monai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
