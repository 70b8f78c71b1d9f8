"""CycleGAN's generator (Zhu et al. 2017, after Johnson et al. 2016) in 3D."""

from torch import Tensor, nn

from mrmend.networks.layers import InstanceNorm, Restorer, conv_norm


class ResidualBlock(nn.Module):
    """Keeps the shape of its features, `[batch, channels, x, y, z]`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = conv_norm(channels, channels, 3, nn.ReLU(inplace=True))
        self.second = conv_norm(channels, channels, 3, nn.Identity())

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features))


class Generator(Restorer):
    """A stem, two halvings, `depth` residual blocks, two doublings and a head.

    The head has no tanh, since corrupted volumes are unbounded, and padding is with zeros, like
    the air around a head. `kernel` is the size of the stem's and head's kernels: 7 in the original.
    """

    blocks = (ResidualBlock,)

    def __init__(self, width: int, depth: int, kernel: int, input_skip: bool) -> None:
        head = nn.Conv3d(width, 1, kernel, padding="same")
        super().__init__(input_skip, [head])
        self.layers = nn.Sequential(
            conv_norm(1, width, kernel, nn.ReLU(inplace=True)),
            conv_norm(width, 2 * width, 3, nn.ReLU(inplace=True), stride=2),
            conv_norm(2 * width, 4 * width, 3, nn.ReLU(inplace=True), stride=2),
            *(ResidualBlock(4 * width) for _ in range(depth)),
            _doubling(4 * width),
            _doubling(2 * width),
            head,
        )

    def predict(self, volume: Tensor) -> Tensor:
        return self.layers(volume)


def _doubling(channels: int) -> nn.Sequential:
    up = nn.ConvTranspose3d(channels, channels // 2, 3, 2, 1, output_padding=1, bias=False)
    return nn.Sequential(up, InstanceNorm(channels // 2), nn.ReLU(inplace=True))
