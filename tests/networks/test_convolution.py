"""The convolutions of `place`, against torch's own layers in float64."""

import copy
import random

import pytest
import torch
from torch import nn

from mrmend.networks import convolution
from mrmend.networks.convolution import place
from mrmend.runtime import devices

CPU = torch.device("cpu")
PRECISIONS = dict.fromkeys([None, devices.half_precision(CPU)])


def output_and_gradients(layer, features):
    output = layer(features.requires_grad_())
    pull = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, *torch.autograd.grad(output, [features, *layer.parameters()], pull.to(output))


def check(layer, shape, half):
    features = torch.randn(shape)
    expected = output_and_gradients(copy.deepcopy(layer).double(), features.double())
    place(layer, CPU)
    with torch.autocast("cpu", half, enabled=half is not None):
        actual = output_and_gradients(layer, features)
        with torch.no_grad():
            inferred = layer(features)
    for ours, true in zip([*actual, inferred], [*expected, expected[0]], strict=True):
        scale = max(1, float(true.detach().abs().max()), features.numel() ** 0.5 * (true.ndim == 1))
        torch.testing.assert_close(
            ours.double(), true, rtol=0, atol=scale * (0.02 if half else 1e-4)
        )


@pytest.mark.parametrize("half", PRECISIONS)
@pytest.mark.parametrize("transposed", [False, True])
def test_folded_convolutions_equal_plain_ones(transposed, half, monkeypatch):
    folded, real = [], convolution._folded
    monkeypatch.setattr(convolution, "_folded", lambda *a: folded.append(a[0]) or real(*a))
    pick = random.Random(0).choice
    torch.manual_seed(0)
    for _ in range(24):
        kernel, stride = ([pick(sizes) for _ in range(3)] for sizes in ([1, 2, 3, 4, 5], [1, 1, 2]))
        padding = [pick([0, size // 2, (size - 1) // 2]) for size in kernel]
        arguments = (pick([1, 3, 8]), pick([1, 2, 4]), kernel, stride, padding)
        options = {"output_padding": [pick(range(step)) for step in stride]} if transposed else {}
        layer = (nn.ConvTranspose3d if transposed else nn.Conv3d)(
            *arguments, bias=pick([False, True]), **options
        )
        sides = [pick([20, 22, 23, 24]) * (1 if transposed else step) for step in stride]
        check(layer, (pick([1, 2]), layer.in_channels, *sides), half)
    assert len(set(folded)) >= 8


@pytest.mark.parametrize("half", PRECISIONS)
@pytest.mark.parametrize(
    ("make", "side"),
    [
        (lambda: nn.Conv3d(32, 32, 3, 2, 1, groups=32), 9),
        (lambda: nn.Conv3d(32, 16, 3, padding=1), 8),
        (lambda: nn.Conv3d(32, 4, 1, groups=2), 20),
        (lambda: nn.Conv3d(32, 16, 5, padding=2), 2),
        (lambda: nn.Conv3d(32, 1, 3, padding="same"), 20),
        (lambda: nn.Conv3d(32, 1, 3, padding="valid"), 22),
        (lambda: nn.Conv3d(32, 1, 3, padding=1, padding_mode="reflect"), 20),
        (lambda: nn.Conv3d(32, 1, 3, padding=2, dilation=2), 20),
    ],
)
def test_other_layers_keep_their_results(make, side, half):
    torch.manual_seed(0)
    check(make(), (1, 32, side, side, side), half)


def test_a_users_subclass_keeps_its_own_forward():
    class Doubled(nn.Conv3d):
        def forward(self, features):
            return 2 * super().forward(features)

    check(Doubled(1, 1, 3, padding=1), (1, 1, 20, 20, 20), None)
