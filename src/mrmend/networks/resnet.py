"""ResNet (He et al. 2016): MONAI's 3D network of basic blocks, with a decoder for its head."""

from torch import nn

from mrmend.networks.layers import DecodedClassifier, DecoderStage
from mrmend.networks.monai_parts import nets


class ResNet(DecodedClassifier):
    """`depths` of [2, 2, 2, 2] is ResNet-18. The stem's pooling is left out, to keep detail."""

    blocks = (nets.ResNetBlock, DecoderStage)

    def __init__(self, width: int, depths: list[int], input_skip: bool) -> None:
        channels = [width * 2**level for level in range(4)]
        net = nets.ResNet(
            "basic", depths, channels, n_input_channels=1, conv1_t_stride=2, feed_forward=False
        )
        first = nn.Sequential(net.conv1, net.bn1, net.act, net.layer1)
        super().__init__([first, net.layer2, net.layer3, net.layer4], channels, width, input_skip)
