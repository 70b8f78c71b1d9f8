"""Combine coil images that need no fit, since nothing aliases in them."""

import numpy as np
import torch

from mrmend.kspace import operator
from mrmend.kspace.coils import Coils

_SIGNIFICANT = 4  # Standard deviations of the noise's power.


def root_sum_of_squares(kspace: np.ndarray) -> np.ndarray:
    """From `[..., coils, ky, kx]`."""
    return operator.ifft(torch.from_numpy(kspace)).abs().square().sum(-3).sqrt().numpy()


def matched(coils: Coils) -> np.ndarray:
    """Each coil's image, weighed by its map."""
    images = operator.ifft(torch.from_numpy(coils.data)).numpy()
    return np.asarray((coils.maps.conj() * images).sum(0) * coils.gain)


def least_noisy(coils: Coils, image: np.ndarray) -> np.ndarray:
    """The magnitude of a `matched` image, with any signal that the maps miss, as in a wrap."""
    size, gain = np.abs(image), np.abs(coils.gain)
    gain = np.where(gain > 0, gain, np.median(gain[gain > 0]) if gain.any() else 1)
    rest = root_sum_of_squares(coils.data) ** 2 - (size / gain) ** 2
    noise = np.median(rest) * (1 + _SIGNIFICANT / np.sqrt(max(1, len(coils.data) - 1)))
    return np.sqrt(size**2 + gain**2 * (rest - noise).clip(min=0))
