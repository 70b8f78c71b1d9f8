"""U-Net (Ronneberger et al. 2015): MONAI's 3D network with residual units (Kerfoot et al. 2019)."""

from typing import Any

from torch import Tensor

from mrmend.networks.layers import Restorer, with_instance_norm
from mrmend.networks.monai_parts import ResidualUnit, nets


class UNet(Restorer):
    """`width` channels after the first halving, doubled at each of the `levels` that follow."""

    blocks = (ResidualUnit,)

    def __init__(self, width: int, levels: int, input_skip: bool) -> None:
        channels = [width * 2**level for level in range(levels + 1)]
        net: Any = nets.UNet(3, 1, 1, channels, [2] * levels, num_res_units=2)
        # MONAI ends by normalising a single channel, which would fix the output's mean and
        # variance. The last transposed convolution alone gives the image.
        last = net.model[-1][0].conv
        net.model[-1] = last
        super().__init__(input_skip, [last])
        self.net = with_instance_norm(net)

    def predict(self, volume: Tensor) -> Tensor:
        return self.net(volume)
