"""Undo a linear filter that has noise on top of it: a damped inverse takes turns with the refiner.

`mrmend.mend.stages.base` says where the constants come from.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mrmend.mend.stages.base import Case

_DAMPINGS = (0.1, 0.33, 0.5)  # At each turn: the noise, over the error of the estimate so far.


def inverse(response: np.ndarray, damping: float) -> np.ndarray:
    """1 / `response` where that is well above `damping`, and exactly 1 where it is 1."""
    return response * (1 + damping**2) / (response**2 + damping**2)


def noise_gain(response: np.ndarray) -> float:
    """The factor by which a filter multiplies the σ of white noise."""
    return float(np.sqrt(np.square(response).mean()))


def deconvolve(
    volume: Tensor,
    response: np.ndarray,
    filtered: Callable[[np.ndarray, Tensor], Tensor],
    sigma: float,
    case: Case,
) -> Tensor:
    """The volume before `filtered(response, volume)`, with about its noise, of `sigma`."""
    estimate = torch.zeros_like(volume)
    for damping in _DAMPINGS:
        gains = inverse(response, damping)
        estimate = estimate + filtered(gains, volume - filtered(response, estimate))
        if damping != _DAMPINGS[-1]:
            estimate = case.denoised(estimate, sigma * noise_gain(gains))
    return estimate
