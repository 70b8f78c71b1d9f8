"""V-Net (Milletari et al. 2016), from MONAI's stages, whose own assembly has a fixed width."""

from torch import Tensor, nn

from mrmend.networks.layers import Restorer, down_and_up, with_instance_norm
from mrmend.networks.monai_parts import vnet


class VNet(Restorer):
    """A `width` of 16 is the original, with its PReLUs, no dropout, and a 1×1×1 output layer."""

    blocks = (vnet.InputTransition, vnet.DownTransition, vnet.UpTransition)

    def __init__(self, width: int, input_skip: bool) -> None:
        head = nn.Conv3d(2 * width, 1, 1)
        super().__init__(input_skip, [head])
        self.first = vnet.InputTransition(3, 1, width, "prelu")
        self.down = nn.ModuleList(
            vnet.DownTransition(3, width * scale, depth, "prelu")
            for scale, depth in [(1, 2), (2, 3), (4, 3), (8, 3)]
        )
        self.up = nn.ModuleList(
            vnet.UpTransition(
                3, width * coarse, width * fine, depth, "prelu", dropout_prob=(None, 0.0)
            )
            for coarse, fine, depth in [(16, 16, 3), (16, 8, 3), (8, 4, 2), (4, 2, 1)]
        )
        self.head = head
        with_instance_norm(self)

    def predict(self, volume: Tensor) -> Tensor:
        return self.head(down_and_up(self.first(volume), self.down, self.up))
