"""BicycleGAN's generator and encoder (Zhu et al. 2017) in 3D."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from mrmend.networks.layers import InstanceNorm, Restorer, down_and_up

_CODE_SCALE = 0.1  # At full size, eight channels of unit noise drown one channel of mostly air.


class Resampling(nn.Sequential):
    """One level of the U-Net: a 4³ convolution that halves or doubles the grid."""

    def __init__(self, inputs: int, outputs: int, up: bool, norm: bool = True) -> None:
        super().__init__(
            (nn.ConvTranspose3d if up else nn.Conv3d)(inputs, outputs, 4, 2, 1),
            InstanceNorm(outputs) if norm else nn.Identity(),
            nn.ReLU(inplace=True) if up else nn.LeakyReLU(0.2, inplace=True),
        )


class Joining(Resampling):
    """A level on the way up, whose output is joined by the map of that size from the way down."""

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:  # type: ignore[override]
        return torch.cat([super().forward(coarse), skip], dim=1)


class Generator(Restorer):
    """The pix2pix U-Net, with the latent code repeated over the grid and joined to its input.

    With no code it uses 0, the mode of the prior, so its output at test time is deterministic.
    """

    blocks = (Resampling,)

    def __init__(self, width: int, levels: int, latent: int, input_skip: bool) -> None:
        channels = [width * min(2**level, 8) for level in range(levels)]
        head = nn.ConvTranspose3d(2 * width, 1, 4, 2, 1)
        super().__init__(input_skip, [head])
        self.latent = latent
        self.down = nn.ModuleList(
            Resampling(inputs, outputs, up=False, norm=0 < level < levels - 1)
            for level, (inputs, outputs) in enumerate(pairwise([1 + latent, *channels]))
        )
        self.up = nn.ModuleList(
            Joining(inputs * (2 if level else 1), outputs, up=True)
            for level, (inputs, outputs) in enumerate(pairwise(reversed(channels)))
        )
        self.head = head

    def forward(self, volume: Tensor, code: Tensor | None = None) -> Tensor:
        """Volumes `[batch, 1, x, y, z]`, in and out, under a code `[batch, latent]`."""
        if code is None:
            code = volume.new_zeros(len(volume), self.latent)
        spread = (_CODE_SCALE * code)[..., None, None, None].expand(-1, -1, *volume.shape[2:])
        prediction = self.predict(torch.cat([volume, spread.to(volume.dtype)], dim=1))
        return volume + prediction if self.input_skip else prediction

    def predict(self, volume: Tensor) -> Tensor:
        return self.head(down_and_up(volume, self.down, self.up))


class EncoderBlock(nn.Module):
    """A residual block that halves the grid."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            InstanceNorm(inputs),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv3d(inputs, inputs, 3, padding=1),
            InstanceNorm(inputs),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv3d(inputs, outputs, 4, 2, 1),
        )
        self.shortcut = nn.Conv3d(inputs, outputs, 2, 2)

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features) + self.shortcut(features)


class Encoder(nn.Module):
    """A residual network that gives the mean and log-variance of a clean volume's code."""

    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv3d(1, width, 4, 2, 1),
            *(EncoderBlock(level * width, (level + 1) * width) for level in (1, 2, 3)),
            nn.LeakyReLU(0.2),
        )
        self.moments = nn.Linear(4 * width, 2 * latent)

    def forward(self, volume: Tensor) -> tuple[Tensor, ...]:
        """`[batch, 1, x, y, z]` to a mean and a log-variance, each `[batch, latent]`."""
        return self.moments(self.features(volume).mean(dim=(2, 3, 4))).float().chunk(2, dim=1)
