import importlib.util
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import ndimage

from mrmend.core.head import head_mask
from mrmend.quality import iqms
from mrmend.quality.tissues import fit
from mrmend.scans.phantom import phantom

MM = (2.0, 2.0, 2.0)
MRIQC = Path(__file__).parents[2] / ".venv/mriqc/mriqc/qc/anatomical.py"
OF_AIR = {"cnr", "efc", "fber"}


@pytest.fixture
def mriqc(monkeypatch):
    """MRIQC's own formulas. They import its package only to log, which is stubbed."""
    if not MRIQC.exists():
        pytest.skip("MRIQC is not in .venv/mriqc")
    monkeypatch.setitem(sys.modules, "mriqc", SimpleNamespace(config=None))
    spec = importlib.util.spec_from_file_location("mriqc_anatomical", MRIQC)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def scan():
    image, brain = phantom(3)
    voxels = (image.voxels / np.percentile(image.voxels[brain], 90)).astype("f4")
    return voxels, brain, head_mask(voxels, MM)


def measured(voxels, brain):
    volume, mask = torch.from_numpy(voxels.astype("f4")), torch.from_numpy(brain)
    return iqms.measure(volume, MM, mask, fit(volume, MM, mask))


def missing(found):
    return {name for name, value in found.items() if value is None}


def test_the_formulas_are_mriqcs(mriqc, scan):
    for white, grey, *sigmas in np.random.default_rng(0).uniform(0.1, 2, (10, 5)):
        assert iqms.snr(white, sigmas[0], 7) == pytest.approx(mriqc.snr(white, sigmas[0], 7))
        for name, spreads in (("cnr", sigmas), ("cjv", sigmas[:2])):
            ours, theirs = (getattr(each, name)(white, grey, *spreads) for each in (iqms, mriqc))
            assert ours == pytest.approx(theirs)
    voxels, head = 1000 * scan[0].astype(float), scan[2]
    assert iqms.efc(voxels) == pytest.approx(mriqc.efc(voxels), abs=1e-4)
    assert iqms.fber(voxels[head], voxels[~head]) == pytest.approx(mriqc.fber(voxels, head))


def test_a_sample_gives_what_mriqc_gets_from_every_voxel(mriqc, scan):
    voxels, brain, head = scan
    found, whole = measured(voxels, brain), 1000 * voxels.astype(float)
    assert found["efc"] == pytest.approx(mriqc.efc(whole), rel=0.01)
    assert found["fber"] == pytest.approx(mriqc.fber(whole, head), rel=0.1)


def test_efc_runs_from_one_voxel_to_a_uniform_image():
    assert iqms.efc(np.eye(1, 100)) == 0
    assert iqms.efc(np.full(100, 3.0)) == pytest.approx(1)


@pytest.mark.parametrize(("width", "spacing"), [(4.0, (1.0, 1.0, 1.0)), (7.0, (1.0, 1.5, 2.5))])
def test_fwhm_is_the_width_of_the_gaussian_that_smoothed_white_noise(width, spacing):
    noise = np.random.default_rng(0).standard_normal((80, 80, 80), "f4")
    sigmas = width / math.sqrt(8 * math.log(2)) / np.array(spacing)
    smooth, mask = ndimage.gaussian_filter(noise, sigmas, mode="wrap"), np.zeros(noise.shape, bool)
    mask[4:-4, 4:-4, 4:-4] = True
    assert iqms.fwhm_mm(np.where(mask, smooth, 9), spacing, mask) == pytest.approx(width, rel=0.03)
    assert iqms.fwhm_mm(np.ones_like(noise), spacing, mask) is None


def test_noise_and_blur_move_each_measure_the_right_way(scan):
    voxels, brain, _ = scan
    real, imaginary = np.random.default_rng(0).normal(0, 0.08, (2, *voxels.shape))
    clean, noisy = measured(voxels, brain), measured(np.hypot(voxels + real, imaginary), brain)
    assert list(clean) == list(iqms.DICTIONARY) and not missing(clean)
    assert all(noisy[name] < clean[name] for name in ("snr", "cnr", "fber", "fwhm_mm"))
    assert all(noisy[name] > clean[name] for name in ("cjv", "efc"))
    assert measured(ndimage.gaussian_filter(voxels, 1), brain)["fwhm_mm"] > 1.3 * clean["fwhm_mm"]


def test_shading_is_divided_out_of_the_tissues(scan):
    voxels, brain, _ = scan
    shaded = measured(voxels * np.linspace(0.5, 1.5, voxels.shape[1])[:, None], brain)
    assert shaded["cjv"] == pytest.approx(measured(voxels, brain)["cjv"], rel=0.05)


def test_padding_and_defacing_are_not_air(scan):
    voxels, brain, _ = scan
    plain, defaced = measured(voxels, brain), voxels.copy()
    padded = measured(np.pad(voxels, 24), np.pad(brain, 24))
    assert padded == pytest.approx(plain, rel=0.03)
    defaced[:, 85:, :45] = 0
    assert measured(defaced, brain)["fber"] == pytest.approx(plain["fber"], rel=0.1)


def test_what_needs_air_is_missing_without_it(scan):
    voxels, brain, head = scan
    uniform = np.random.default_rng(0).uniform(0, 1.2, voxels.shape)
    for changed in (voxels * head, voxels * brain, np.where(head, voxels, uniform)):
        assert missing(measured(changed, brain)) == OF_AIR


def test_what_needs_tissues_or_a_brain_is_missing_without_them(scan):
    volume, brain = map(torch.from_numpy, scan[:2])
    assert missing(iqms.measure(volume, MM, brain, None)) == {"snr", "cnr", "cjv"}
    assert missing(iqms.measure(volume, MM, brain & False, None)) == set(iqms.DICTIONARY)
    assert missing(iqms.measure(volume * 0, MM, brain, None)) == set(iqms.DICTIONARY)
