import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from mrmend.core.metrics import dice, mean_squared_error, psnr
from mrmend.core.ssim import ssim


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(3))
def test_psnr_and_ssim_equal_scikit_image(seed, order):
    random = np.random.default_rng(seed)
    clean = np.asarray(random.random(random.integers(7, 30, 3)), np.float32, order)
    clean[: len(clean) // 3] = 0
    noisy = np.asarray(clean + random.normal(0, 0.03 * (seed + 1), clean.shape), np.float32, order)
    x, y = clean.astype(float), noisy.astype(float)
    expected = peak_signal_noise_ratio(x, y, data_range=1)
    assert psnr(mean_squared_error(noisy, clean)) == pytest.approx(expected, abs=1e-6)
    assert ssim(noisy, clean) == pytest.approx(structural_similarity(x, y, data_range=1), abs=1e-9)


def test_psnr_is_capped_and_can_be_masked():
    image, mask = np.zeros((8, 8, 8), np.float32), np.zeros((8, 8, 8), bool)
    mask[:2] = True
    assert psnr(0.0) == psnr(1e-9) == 60
    assert psnr(mean_squared_error(image + 0.1 * mask, image, mask)) == pytest.approx(20)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_voxel_is_never_a_score(value):
    clean, mask = np.zeros((8, 8, 8), np.float32), np.zeros((8, 8, 8), bool)
    image, mask[4] = clean.copy(), True
    image[0, 0, 0] = value
    assert math.isnan(psnr(mean_squared_error(image, clean)))
    assert math.isnan(psnr(mean_squared_error(image, clean, mask)))
    assert math.isnan(ssim(image, clean))


def test_dice():
    first, second, empty = np.arange(10) < 4, np.arange(10) < 6, np.zeros(10, bool)
    assert dice(first, second) == 0.8
    assert dice(first, empty) == dice(empty, empty) == 0
