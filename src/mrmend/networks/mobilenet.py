"""MobileNet-v2 (Sandler et al. 2018) in 3D, with a decoder for its head."""

from torch import Tensor, nn

from mrmend.networks.layers import DecodedClassifier, DecoderStage, conv_norm

# The paper's Table 2 as (expansion, channels, repeats), grouped by grid size. As in its section on
# segmentation, the last halving and the final 1280-channel layer are left out.
_STAGES = (
    [(1, 16, 1)],
    [(6, 24, 2)],
    [(6, 32, 3)],
    [(6, 64, 4), (6, 96, 3), (6, 160, 3), (6, 320, 1)],
)


class InvertedResidual(nn.Module):
    """Expand, filter each channel alone, and project back with no activation."""

    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.residual = stride == 1 and inputs == outputs
        self.layers = nn.Sequential(
            conv_norm(inputs, hidden, 1, nn.ReLU6()) if expansion > 1 else nn.Identity(),
            conv_norm(hidden, hidden, 3, nn.ReLU6(), stride, groups=hidden),
            conv_norm(hidden, outputs, 1, nn.Identity()),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features) if self.residual else self.layers(features)


class MobileNet(DecodedClassifier):
    """`multiplier` is the paper's width multiplier."""

    blocks = (InvertedResidual, DecoderStage)

    def __init__(self, multiplier: float, input_skip: bool) -> None:
        def scaled(channels: int) -> int:
            return max(8, 8 * round(channels * multiplier / 8))

        width = current = scaled(32)
        stages = [nn.Sequential() for _ in _STAGES]
        stages[0].append(conv_norm(1, width, 3, nn.ReLU6(), stride=2))
        channels = []
        for stage, rows in zip(stages, _STAGES, strict=True):
            for expansion, outputs, repeats in rows:
                for _ in range(repeats):
                    stride = 1 if len(stage) else 2
                    stage.append(InvertedResidual(current, scaled(outputs), expansion, stride))
                    current = scaled(outputs)
            channels.append(current)
        super().__init__(stages, channels, width, input_skip)
