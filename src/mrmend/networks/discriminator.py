"""The patch discriminator of both GANs (Isola et al. 2017), and its least-squares losses."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.networks.layers import InstanceNorm


class PatchDiscriminator(nn.Module):
    """Scores overlapping patches of 70³ voxels and, with two `scales`, of 140³ too."""

    def __init__(self, width: int, scales: int = 1) -> None:
        super().__init__()
        self.scales = nn.ModuleList(_layers(width) for _ in range(scales))

    def forward(self, volume: Tensor) -> Iterator[Tensor]:
        """For `[batch, 1, x, y, z]`, a coarser map of scores at each scale."""
        for scale, layers in enumerate(self.scales):
            yield layers(
                functional.avg_pool3d(volume.float(), 2**scale) if scale else volume
            ).float()

    def generator_loss(self, fake: Tensor) -> Tensor:
        """What a generator minimises: its volumes should be scored as real."""
        return self._distance(fake, 1.0)

    def discriminator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """What the discriminator minimises."""
        return (self._distance(real, 1.0) + self._distance(fake.detach(), 0.0)) / 2

    def _distance(self, volume: Tensor, target: float) -> Tensor:
        return torch.stack([(scores - target).square().mean() for scores in self(volume)]).mean()


def _layers(width: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv3d(1, width, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)]
    # The last two layers pad by 2, so that small volumes keep some patches.
    for inputs, stride, padding in [(width, 2, 1), (2 * width, 2, 1), (4 * width, 1, 2)]:
        convolution = nn.Conv3d(inputs, 2 * inputs, 4, stride, padding, bias=False)
        layers += [convolution, InstanceNorm(2 * inputs), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers, nn.Conv3d(8 * width, 1, 4, 1, 2))
