"""The forward model, the masks and the generator."""

import numpy as np
import pytest
import sigpy.mri
import torch

from mrmend.kspace import masks, operator, simulation
from mrmend.kspace.espirit import coil_maps
from mrmend.kspace.generator import ATTENTIONS, Generator
from mrmend.kspace.layers import CrossAttention
from mrmend.kspace.methods import pose
from mrmend.kspace.newton import newton_step
from mrmend.kspace.phase import from_parts, smooth_phase, to_parts


def complex_noise(*shape):
    return torch.randn(*shape, dtype=torch.complex64)


@pytest.mark.parametrize("shape", [(1, 32, 32), (5, 31, 48), (3, 45, 27)])
def test_the_operator_is_sigpys_and_its_adjoint_is_right(shape):
    torch.manual_seed(0)
    maps, mask = complex_noise(1, *shape), torch.rand(1, 1, *shape[1:]) < 0.4
    sense, image, kspace = (
        operator.Sense(maps, mask),
        complex_noise(1, *shape[1:]),
        complex_noise(1, *shape),
    )
    expected = sigpy.mri.linop.Sense(maps[0].numpy())(image[0].numpy()) * mask[0].numpy()
    np.testing.assert_allclose(sense.forward(image)[0], expected, atol=1e-4)
    torch.testing.assert_close(sense.normal(image), sense.adjoint(sense.forward(image)))
    left = (sense.forward(image).conj() * kspace).sum()
    torch.testing.assert_close(
        left, (image.conj() * sense.adjoint(kspace)).sum(), rtol=1e-4, atol=1e-3
    )


@pytest.mark.parametrize("kind", masks.KINDS)
@pytest.mark.parametrize("acceleration", [4, 8])
def test_masks_have_their_acceleration_and_a_full_centre(kind, acceleration):
    mask = masks.make_mask(kind, (128, 161), acceleration, seed=1)
    assert 1 / mask.mean() == pytest.approx(acceleration, rel=0.04)
    assert masks.calibration_width(mask) >= 11
    assert np.array_equal(mask, masks.make_mask(kind, (128, 161), acceleration, seed=1))
    assert not np.array_equal(mask, masks.make_mask(kind, (128, 161), acceleration, seed=2))
    assert (mask == mask[:, :1]).all() == (kind == "lines")


def test_estimated_maps_are_the_true_ones_but_for_a_phase(head):
    (image,), (inside,) = simulation.brain_slices(head, 1)
    mask = masks.make_mask("variable-density", image.shape, 2, 0)
    maps = coil_maps(simulation.acquire(image, 4, 0.001, 0) * mask)
    likeness = np.abs((maps.conj() * sigpy.mri.birdcage_maps(maps.shape)).sum(0))
    assert likeness[inside].mean() > 0.99


@pytest.mark.parametrize("shape", [(64, 64), (57, 50)])
def test_the_maps_are_sigpys(head, shape):
    (image,), (inside,) = (
        each[:, : shape[0], : shape[1]] for each in simulation.brain_slices(head, 1)
    )
    kspace = simulation.acquire(image, 6, 0.003, 0)
    theirs = sigpy.mri.app.EspiritCalib(kspace, crop=0.9, show_pbar=False).run()
    ours = coil_maps(kspace)
    assert np.abs((ours.conj() * theirs).sum(0))[inside].min() > 0.999
    assert ((ours[0] != 0) == (theirs[0] != 0)).mean() > 0.97


def test_a_newton_step_solves_its_equation():
    torch.manual_seed(0)
    maps, phase = complex_noise(1, 3, 6, 5), complex_noise(1, 6, 5).sgn()
    sense = operator.Sense(maps / maps.norm(dim=1), torch.rand(1, 1, 6, 5) < 0.5)
    gradient, doubt = torch.randn(1, 2, 6, 5), torch.rand(1, 2, 6, 5) / 2 + 0.5
    units = torch.eye(60).view(60, 2, 6, 5)
    normal = to_parts(sense.normal(from_parts(units, phase)), phase).flatten(1)
    expected = torch.linalg.solve(normal + (0.2 / doubt.flatten() ** 2).diag(), gradient.flatten())
    step = newton_step(sense, gradient, phase, doubt, 0.2, 60)
    torch.testing.assert_close(step.flatten(), expected, atol=1e-3, rtol=0)


def test_a_sloping_phase_is_found_up_to_the_edge_of_the_object():
    y, x = torch.meshgrid(torch.arange(96.0) - 48, torch.arange(96.0) - 48, indexing="ij")
    disc, phase = torch.hypot(y, x) < 30, torch.exp(1j * (0.03 * y + 0.01 * x))
    errors = (smooth_phase((disc * phase)[None])[0] * phase.conj()).angle()[disc].abs()
    assert errors.max() < 0.1


def test_a_held_out_sample_takes_its_mirror_along():
    kspace = np.ones((1, 1, 40, 33), np.complex64)
    kept, held = pose(kspace, np.ones_like(kspace), real=True).split(0)
    assert torch.equal(kept.sense.mask, ~held.sense.mask)
    assert 0.02 < held.sense.mask.float().mean() < 0.1
    assert operator.ifft(held.data).imag.abs().max() < 1e-5


def test_cross_attention_equals_its_equation():
    torch.manual_seed(0)
    layer, features, latents = (
        CrossAttention(2, 6, (5, 7)),
        torch.randn(2, 5, 7, 6),
        torch.randn(2, 16, 32),
    )
    for parameter in layer.parameters():
        parameter.data.normal_()
    pixels = features.flatten(1, 2)
    queries = layer.query(pixels) + layer.place(layer.positions.T.expand(2, -1, -1))
    keys = layer.key(latents) + layer.embed(layer.embedding)
    attention = (queries @ keys.mT / 6**0.5).softmax(2)
    scale = 1 + layer.gamma(attention @ layer.value(latents))
    expected = pixels / pixels.square().mean(2, keepdim=True).sqrt() * scale
    torch.testing.assert_close(
        layer(features, latents).flatten(1, 2), expected, atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("kind", ATTENTIONS)
def test_slices_of_a_batch_share_nothing(kind):
    generator = Generator(kind, 2, (70, 45), 1 / 64, real=False)
    images = generator()
    assert images.shape == (2, 2, 70, 45)
    images[0].abs().sum().backward()
    gradients = [p.grad for p in generator.parameters() if p.grad is not None]
    assert not any(gradient[1].any() for gradient in gradients)
    assert sum(bool(gradient[0].any()) for gradient in gradients) > 50
