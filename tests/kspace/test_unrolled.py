"""The network that was trained on heads: what it must keep, and when it is passed over."""

import numpy as np
import pytest
import torch
from skimage.data import shepp_logan_phantom
from skimage.transform import resize

from mrmend.kspace import masks, simulation, unrolled
from mrmend.kspace.methods import choose, reconstruct, solve
from mrmend.kspace.problem import Options
from mrmend.kspace.raw import Raw
from mrmend.scans.reader import read_input


def undersampled(image, acceleration):
    mask = masks.make_mask("variable-density", image.shape, acceleration, 0)
    return (simulation.acquire(image, 8, 0.01, 0) * mask)[None]


def rms(values):
    return np.sqrt(np.square(values).mean())


@pytest.fixture(scope="module")
def stroke(real_data):
    scan = read_input(real_data / "more_t1" / "arc_stroke_1mm_T1w.nii.gz")
    return simulation.brain_slices(scan, 1)[0][0]


def test_it_beats_sparse_on_a_real_stroke_and_is_chosen(stroke):
    kspace = undersampled(stroke, 8)
    learned, sparse = (reconstruct(kspace, name)[0] for name in ("unrolled", "sparse"))
    assert rms(learned - stroke) < rms(sparse - stroke)
    assert choose(Raw(kspace), Options()) == "unrolled"


@pytest.mark.parametrize("contrast", [-0.2, 0.2])
def test_a_lesion_is_kept_and_changes_nothing_else(stroke, contrast):
    y, x = np.indices(stroke.shape)
    distance = np.hypot(y - 0.45 * len(y), x - 0.62 * len(y.T))
    ill = (stroke + contrast * (distance < 3)).clip(min=0).astype(np.float32)
    before, after = (reconstruct(undersampled(each, 4), "unrolled")[0] for each in (stroke, ill))
    kept = (after - before)[distance < 3].sum() / (ill - stroke)[distance < 3].sum()
    assert kept == pytest.approx(1, abs=0.15)
    assert np.abs(after - before)[distance > 8].max() < 0.25 * abs(contrast)


def test_flat_parts_of_a_phantom_get_no_anatomy():
    image = resize(shepp_logan_phantom(), (128, 128)).astype(np.float32)
    flat = np.abs(np.gradient(image)).sum(0) == 0
    errors = (reconstruct(undersampled(image, 4))[0] - image)[flat]
    assert rms(errors) < 0.01  # The noise of one sample.


def test_held_out_samples_pass_over_a_network_that_invents(head, monkeypatch):
    first, _, other = simulation.brain_slices(head, 3)[0]
    honest = unrolled.solve

    def inventing(problem, rounds):
        """It agrees with every sample that it is shown."""
        wrong = torch.from_numpy(other - first).cfloat()[None]
        return honest(problem, rounds) + wrong - problem.sense.normal(wrong)

    monkeypatch.setattr(unrolled, "solve", inventing)
    assert choose(Raw(undersampled(first, 3)), Options()) == "sparse"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_slice_unlike_the_training_is_left_to_sparse(head, device):
    image, options = simulation.brain_slices(head, 1)[0][0], Options(device=device)
    marked = image.copy()
    marked[30:32, 20:22] = 40
    kspace = np.concatenate([undersampled(each, 3) for each in (image, image / 10, marked)])
    slices, sparse = (solve(Raw(kspace), name, options) for name in ("unrolled", "sparse"))
    assert [each.steps[-1][:6] for each in slices] == ["unroll", "sparse", "sparse"]
    for ours, theirs in zip(slices[1:], sparse[1:], strict=True):
        np.testing.assert_allclose(ours.image, theirs.image, atol=1e-3)
