"""Gamma: compare the head's intensities with those of the training scans.

For intensities x below 1, x^γ adds log γ to log(-log x). So each such feature is a noisy reading of
log γ, and the features' mean and covariance over clean scans give the best linear estimate.

The constants were set by hand. Stored weights depend on them.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mrmend.core.filters import box, steps_of
from mrmend.core.geometry import Spacing
from mrmend.quality.thumbnail import Thumbnail

# Radii; the brain's centre above the head's; bins a shell.
_SHELLS_MM, _LIFT_MM, _BINS = (0, 35, 52, 66), 25.0, 10
_FEATURES = (len(_SHELLS_MM) - 1) * (_BINS - 1)
_RIDGE = 4e-5  # Added to each feature's variance.
_FEWEST_SAMPLES = 2 * _FEATURES  # With fewer, or with fewer scans than features, it is too sure.


class GammaEstimator(nn.Module):
    """Keeps the sums of the clean scans' features, and of their products.

    A second set is of scans as a lossy repair leaves them, which is smoother.
    """

    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(2, _FEATURES + 1, _FEATURES + 1).double())

    def learn(self, clean: Tensor, thumbnail: Thumbnail, softening: float) -> None:
        """Count in one clean scan `[x, y, z]`, blended with its blur by `softening`."""
        values = features(
            torch.lerp(clean, box(clean), softening) if softening else clean, thumbnail
        )
        if values is not None:
            row = torch.cat([values, values.new_ones(1)]).to(self.moments)
            self.moments[int(softening > 0)] += torch.outer(row, row)

    def estimate(self, volume: Tensor, spacing: Spacing, softened: bool) -> tuple[float, float]:
        """log γ, and its standard error, which grows if the head is unlike the training scans."""
        moments = self.moments[int(softened)].cpu().numpy()
        values = features(volume, Thumbnail(volume, spacing))
        scans = np.linalg.matrix_rank(self.moments[0].cpu().numpy())
        if values is None or scans <= _FEATURES or moments[-1, -1] < _FEWEST_SAMPLES:
            return 0.0, math.inf
        mean = moments[-1, :-1] / moments[-1, -1]
        covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean)
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(_FEATURES))
        offsets, variance = values.numpy() - mean, 1 / precision.sum()
        estimate = variance * precision.sum(axis=0) @ offsets
        strangeness = (offsets - estimate) @ precision @ (offsets - estimate) / _FEATURES
        return float(estimate), math.sqrt(variance * max(1.0, 2 * strangeness))


def features(volume: Tensor, thumbnail: Thumbnail) -> Tensor | None:
    """log(-log x) in each tenth but the darkest, of each shell around the brain's centre."""
    steps = steps_of(tuple(thumbnail.spacing), 4.0)
    sample = volume[:: steps[0], :: steps[1], :: steps[2]].cpu()
    x, y, z = (
        torch.from_numpy((np.arange(0, n, step) - centre) * size).float()
        for n, step, centre, size in zip(
            volume.shape, steps, thumbnail.centre, thumbnail.spacing, strict=True
        )
    )
    z = z - _LIFT_MM
    radius = (1.5 * x[:, None, None] ** 2 + y[:, None] ** 2 + 1.5 * z**2).sqrt()
    bins = []
    for inner, outer in pairwise(_SHELLS_MM):
        values = sample[(radius >= inner) & (radius < outer) & (z > -20)].numpy()
        if len(values) < 2 * _BINS:
            return None
        depths = -np.log(np.sort(values).clip(0.01, 0.999))
        bins += [part.mean() for part in np.array_split(depths, _BINS)[1:]]
    return torch.tensor(bins, dtype=torch.float64).log()
