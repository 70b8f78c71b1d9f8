"""DenseNet (Huang et al. 2017): MONAI's 3D DenseNet-BC, with a decoder for its head."""

from typing import Any

from torch import nn

from mrmend.networks.layers import DecodedClassifier, DecoderStage
from mrmend.networks.monai_parts import densenet


class DenseNet(DecodedClassifier):
    """`depths` of [6, 12, 24, 16] is DenseNet-121. The stem's pooling is left out, to keep detail.

    As in the original, the stem has twice the growth rate's channels.
    """

    blocks = (densenet._DenseLayer, DecoderStage)

    def __init__(self, growth: int, depths: list[int], input_skip: bool) -> None:
        net: Any = densenet.DenseNet(3, 1, 1, 2 * growth, growth, depths).features
        stages = [nn.Sequential(net.conv0, net.norm0, net.relu0, net.denseblock1)]
        channels = [(2 + depths[0]) * growth]
        for level, depth in enumerate(depths[1:], start=1):
            parts = (f"transition{level}", f"denseblock{level + 1}")
            stages.append(nn.Sequential(*map(net.get_submodule, parts)))
            channels.append(channels[-1] // 2 + depth * growth)
        stages[-1].extend([net.norm5, nn.ReLU(inplace=True)])
        super().__init__(stages, channels, 2 * growth, input_skip)
