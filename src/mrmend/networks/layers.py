"""Layers that the convolutional baselines share."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


class InstanceNorm(nn.InstanceNorm3d):
    """Affine instance normalisation, by the group-norm kernel, which also takes a 1³ map."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=True)

    def forward(self, features: Tensor) -> Tensor:
        return functional.group_norm(features, self.num_features, self.weight, self.bias, self.eps)


def with_instance_norm[Network: nn.Module](network: Network) -> Network:
    """Replace every batch or instance normalisation in `network` with `InstanceNorm`."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.BatchNorm3d | nn.InstanceNorm3d):
                setattr(module, name, InstanceNorm(child.num_features))
    return network


def conv_norm(
    inputs: int, outputs: int, kernel: int, activation: nn.Module, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    """A convolution that keeps the grid at stride 1, an instance norm, and the activation."""
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, InstanceNorm(outputs), activation)


def down_and_up(features: Tensor, down: Iterable[nn.Module], up: Iterable[nn.Module]) -> Tensor:
    """The U shape: each stage of `up` also gets the next finer map from the way down."""
    maps = [features]
    for stage in down:
        maps.append(stage(maps[-1]))
    result = maps.pop()
    for stage in up:
        result = stage(result, maps.pop())
    return result


class Restorer(nn.Module):
    """A network that predicts the clean volume or, with `input_skip`, a correction to its input."""

    def __init__(self, input_skip: bool, last_layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.input_skip = input_skip
        for parameter in nn.ModuleList(last_layers).parameters():  # Start near the input, or 0.
            parameter.data.mul_(0.01)

    def predict(self, volume: Tensor) -> Tensor:
        """The network without its input skip: `[batch, 1, x, y, z]`, in and out."""
        raise NotImplementedError

    def forward(self, volume: Tensor) -> Tensor:
        """Volumes `[batch, 1, x, y, z]`, in and out."""
        prediction = self.predict(volume)
        return volume + prediction if self.input_skip else prediction


class DecoderStage(nn.Module):
    """Doubles the coarse map's grid, joins the skip of that size, and mixes the two."""

    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose3d(coarse, outputs, 2, 2)
        self.mix = conv_norm(outputs + skip, outputs, 3, nn.ReLU(inplace=True))

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.mix(torch.cat([self.up(coarse), skip], dim=1))


class DecodedClassifier(Restorer):
    """A classifier's stages, each of which halves the grid, and a light decoder for its head.

    The decoder joins each stage's output on the way up, and ends in a transposed convolution.
    """

    def __init__(
        self, stages: Sequence[nn.Module], channels: Sequence[int], width: int, input_skip: bool
    ) -> None:
        head = nn.ConvTranspose3d(width, 1, 2, 2)
        super().__init__(input_skip, [head])
        widths = [width * 2**level for level in range(len(stages) - 1)] + [channels[-1]]
        self.stages = with_instance_norm(nn.ModuleList(stages))
        self.decoder = nn.ModuleList(
            DecoderStage(widths[level + 1], channels[level], widths[level])
            for level in reversed(range(len(stages) - 1))
        )
        self.head = head

    def predict(self, volume: Tensor) -> Tensor:
        result = down_and_up(volume, self.stages, self.decoder)
        return self.head(result)


def checkpoint_activations(module: nn.Module, network: nn.Module) -> None:
    """Recompute, and do not store, the activations inside each of the network's `blocks`.

    A network with no such attribute has its top-level layers recomputed.
    """
    kinds = getattr(network, "blocks", None)
    if isinstance(kinds, tuple):
        blocks = [layer for layer in module.modules() if isinstance(layer, kinds)]
    else:
        blocks = [layer for layer in network.children() if any(True for _ in layer.parameters())]
    for block in blocks:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
