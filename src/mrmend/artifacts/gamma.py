"""A change of contrast: x -> sign(x) |x|^gamma."""

import math

import numpy as np
import torch

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing


def draw(random: np.random.Generator, log_gamma: list[float]) -> Record:
    """Draw the parameters of `apply`, from ranges that have TorchIO's meaning."""
    return {"gamma": math.exp(random.uniform(log_gamma[0], log_gamma[1]))}


def apply(volume: torch.Tensor, spacing: Spacing, gamma: float) -> torch.Tensor:
    """Corrupt `[x, y, z]` with the parameters that `draw` gave."""
    # x |x|^(gamma - 1) by exp and log, which vectorise better than pow. The floor keeps 0 at 0.
    logarithm = volume.abs().clamp_(min=1e-30).log_()
    return logarithm.mul_((gamma - 1) / math.log(2)).exp2_().mul_(volume)
