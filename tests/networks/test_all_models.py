import itertools

import pytest
import torch
from support import small_recipe

from mrmend.core.metrics import psnr
from mrmend.networks import REGISTRY
from mrmend.networks.convolution import place
from mrmend.runtime import devices
from mrmend.training.loader import Loader
from mrmend.training.objective import Batch
from mrmend.training.trainer import Trainer

CPU = torch.device("cpu")
BLIND = [name for name in REGISTRY if name != "mend"]  # Mend has tests of its own.


@pytest.fixture(scope="module")
def pair(conformed):
    clean = next(Loader(small_recipe("unet"), conformed, CPU).validation()).clean
    return Batch(clean + 0.3 * torch.sin(2 * torch.arange(32.0))[:, None], clean, [[]])


def gradients(trainer, batches):
    trainer.step(0, batches, 0.0)
    return torch.cat([p.grad.flatten() for p in trainer.objective.parameters() if p.requires_grad])


@pytest.mark.parametrize("model", BLIND)
def test_each_model_can_overfit_one_pair(model, pair):
    """CycleGAN is never told that the two volumes are a pair, so it gets there more slowly."""
    steps, gain = (300, 6) if model == "cyclegan" else (200, 10)
    trainer = Trainer(small_recipe(model), CPU)
    for step in range(steps):
        trainer.step(step, [pair], 6e-3 * min((step + 1) / 10, 1 - step / steps))
    before = psnr(float((pair.corrupted - pair.clean).square().mean()))
    assert trainer.validate([pair]) > before + gain


@pytest.mark.parametrize("model", BLIND)
def test_outputs_are_deterministic_and_independent_of_the_batch(model, pair):
    network = Trainer(small_recipe(model), CPU).network.eval()
    assert not any(isinstance(m, torch.nn.modules.batchnorm._BatchNorm) for m in network.modules())
    alone = network(pair.corrupted)
    assert torch.equal(alone, network(pair.corrupted))
    torch.testing.assert_close(
        network(torch.cat([pair.corrupted, pair.clean]))[:1], alone, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("model", BLIND)
def test_activation_checkpointing_changes_no_gradient(model, pair):
    recipes = (small_recipe(model, checkpointing=on, mixed_precision=False) for on in (False, True))
    plain, recomputed = (gradients(Trainer(recipe, CPU), [pair]) for recipe in recipes)
    torch.testing.assert_close(recomputed, plain)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    ("kernel", "stride"), [(3, 1), (3, 2), (4, 1), (4, 2), (5, 1), (7, 1), (7, 2)]
)
def test_mixed_precision_convolutions_have_the_right_gradients(kernel, stride, device):
    device = torch.device(device)
    if not (half := devices.half_precision(device)):
        pytest.skip("no native 16-bit arithmetic")
    torch.manual_seed(0)
    sides = [16, 32] if kernel == 7 else range(2, 11)  # Only stems and heads have 7³ kernels.
    for kind, side in itertools.product((torch.nn.Conv3d, torch.nn.ConvTranspose3d), sides):
        layer = kind(16, 16, kernel, stride, kernel // 2)
        features, results = torch.randn(1, 16, side, side, side, device=device), []
        place(layer, device)
        for enabled in (False, True):
            with torch.autocast(device.type, half, enabled=enabled):
                output = layer(features)
            results += torch.autograd.grad(output.float().square().sum(), layer.weight)
        assert (results[1] - results[0]).norm() < 0.03 * results[0].norm()


def test_accumulation_equals_a_larger_batch(pair):
    other = Batch(pair.corrupted.flip(2), pair.clean.flip(2), [[]])
    both = Batch(
        *(torch.cat(volumes) for volumes in zip(pair[:2], other[:2], strict=True)), [[], []]
    )
    apart = Trainer(small_recipe("unet", accumulation=2, mixed_precision=False), CPU)
    together = Trainer(small_recipe("unet", batch_size=2, mixed_precision=False), CPU)
    torch.testing.assert_close(
        gradients(apart, [pair, other]), gradients(together, [both]), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            "cyclegan",
            [{"network", "corrupter"}, {"clean_discriminator", "corrupted_discriminator"}],
        ),
        (
            "bicyclegan",
            [{"network", "encoder"}, {"network"}, {"vae_discriminator", "lr_discriminator"}],
        ),
    ],
)
def test_each_adversarial_loss_trains_its_own_parts(model, expected, pair):
    objective = Trainer(small_recipe(model), CPU).objective
    names = {part: name for name, part in objective.named_children()}
    losses = objective(pair)
    assert [{names[part] for part in loss.trains} for loss in losses] == expected
    for value, trains in losses:
        for part in trains:
            first = next(part.parameters())
            assert torch.autograd.grad(value, first, retain_graph=True)[0].abs().sum() > 0


def test_bicyclegan_depends_on_its_code(pair):
    network = Trainer(small_recipe("bicyclegan"), CPU).network
    assert torch.equal(network(pair.corrupted), network(pair.corrupted, torch.zeros(1, 8)))
    assert not torch.equal(network(pair.corrupted), network(pair.corrupted, torch.ones(1, 8)))
