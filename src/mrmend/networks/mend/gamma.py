"""Gamma: compare the head's intensities with those of the training scans.

For intensities x below 1, x^γ adds log γ to log(-log x). So each such feature is a noisy reading of
log γ, and the features' mean and covariance over clean scans give the best linear estimate.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mrmend.artifacts import gamma
from mrmend.core.geometry import Spacing
from mrmend.networks.mend.filters import box, steps_of
from mrmend.networks.mend.overview import Overview
from mrmend.networks.mend.stage import Case, Repair

_SHELLS_MM, _LIFT_MM, _BINS = (0, 35, 52, 66), 25.0, 10
_FEATURES = (len(_SHELLS_MM) - 1) * (_BINS - 1)
_RIDGE = 4e-5
_FEWEST_SCANS = 8
_SURE, _WEAKEST, _STRONGEST = 2.2, 0.05, 0.45


class GammaReader(nn.Module):
    """Keeps the sums of the clean scans' features, and of their products.

    A second set is of scans as a lossy repair leaves them, which is smoother.
    """

    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(2, _FEATURES + 1, _FEATURES + 1).double())

    def learn(self, clean: Tensor, overview: Overview, softening: float) -> None:
        values = features(
            torch.lerp(clean, box(clean), softening) if softening else clean, overview
        )
        if values is not None:
            row = torch.cat([values, values.new_ones(1)]).to(self.moments)
            self.moments[int(softening > 0)] += torch.outer(row, row)

    def read(self, volume: Tensor, spacing: Spacing, softened: bool) -> tuple[float, float]:
        """log γ, and its standard error, which grows if the head is unlike the training scans."""
        moments, values = (
            self.moments[int(softened)].cpu().numpy(),
            features(volume, Overview(volume, spacing)),
        )
        if values is None or moments[-1, -1] < _FEWEST_SCANS:
            return 0.0, math.inf
        mean = moments[-1, :-1] / moments[-1, -1]
        covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean)
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(_FEATURES))
        offsets, variance = values.numpy() - mean, 1 / precision.sum()
        estimate = variance * precision.sum(axis=0) @ offsets
        strangeness = (offsets - estimate) @ precision @ (offsets - estimate) / _FEATURES
        return float(estimate), math.sqrt(variance * max(1.0, 2 * strangeness))


def features(volume: Tensor, overview: Overview) -> Tensor | None:
    """log(-log x) in each tenth but the darkest, of each shell around the brain's centre."""
    steps = steps_of(tuple(overview.spacing), 4.0)
    sample = volume[:: steps[0], :: steps[1], :: steps[2]].cpu()
    x, y, z = (
        torch.from_numpy((np.arange(0, n, step) - centre) * size).float()
        for n, step, centre, size in zip(
            volume.shape, steps, overview.centre, overview.spacing, strict=True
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


def repair(volume: Tensor, case: Case, reader: GammaReader) -> Repair | None:
    estimate, error = reader.read(volume, case.spacing, case.softened)
    if not max(_WEAKEST, _SURE * error) < abs(estimate) < _STRONGEST:
        return None
    restored = gamma.apply(volume, case.spacing, math.exp(-estimate))
    return Repair(restored, 0.3, {"gamma": math.exp(estimate)})
