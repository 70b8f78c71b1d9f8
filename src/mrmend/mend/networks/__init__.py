"""The learned parts of Mend."""

from torch import nn

from mrmend.mend.networks.bias_estimator import BiasEstimator
from mrmend.mend.networks.gamma_estimator import GammaEstimator
from mrmend.mend.networks.motion_detector import MotionDetector
from mrmend.mend.networks.refiner import Refiner


class Networks(nn.Module):
    """`width` is the finest level's channels. `attention` counts the G2L layers for bias."""

    def __init__(self, width: int, attention: int) -> None:
        super().__init__()
        self.refiner = Refiner(width)
        self.bias_estimator = BiasEstimator(width, attention)
        self.motion_detector = MotionDetector(max(1, width // 2))
        self.gamma = GammaEstimator()
