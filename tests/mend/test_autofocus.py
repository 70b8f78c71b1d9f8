"""Autofocus, on a head whose planes of k-space were moved by the Fourier shift theorem."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from mrmend.core.filters import rms
from mrmend.mend.native.autofocus import displacement


@pytest.fixture(scope="module")
def head():
    """Three flat tissues with folded borders, inside an ellipsoid."""
    shape = np.array([88, 88, 128])
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    brain = np.linalg.norm(np.indices(shape).T / (shape / 2) - 1, axis=-1).T < 0.85
    tissues = np.array([0.2, 0.65, 1.0])[np.digitize(folds / folds.std(), [-0.8, 0.1])] * brain
    return torch.from_numpy(ndimage.gaussian_filter(tissues, 0.5)).float(), torch.from_numpy(brain)


@pytest.mark.parametrize("shift", [(1.2, 0, 0), (0, -1.2, 0), (0, 0, 0.8)])
def test_most_of_the_error_of_shifted_planes_is_found(head, shift):
    still, brain = head
    spectrum = np.fft.fftn(still.numpy())
    spectrum[..., 12:18] = ndimage.fourier_shift(spectrum, shift)[..., 12:18]
    moved = torch.from_numpy(np.abs(np.fft.ifftn(spectrum))).float()
    error = moved - still
    assert rms((error - displacement(moved, brain))[brain]) < 0.7 * rms(error[brain])


def test_a_still_head_scores_40_db_against_itself(head):
    assert rms(displacement(*head)[head[1]]) < 0.01


def test_too_few_lines_are_not_fitted(head):
    assert not displacement(*(each[30:50, 30:50] for each in head)).any()
