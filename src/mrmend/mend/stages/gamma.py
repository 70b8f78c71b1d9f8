"""Gamma: undo a power that makes the intensities unlike those of the training scans.

`mrmend.mend.stages.base` says where the constants come from.
"""

import math

from torch import Tensor

from mrmend.artifacts import gamma
from mrmend.mend.stages.base import Case, Repair

_SURE, _WEAKEST, _STRONGEST = 2.2, 0.05, 0.45  # In standard errors; and the range of |log γ|.
_LEFT = 0.3  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds `gamma`, the power that was applied."""
    if not case.networks.bias_estimator.is_trained:  # Shading would be taken for a power.
        return None
    estimate, error = case.networks.gamma.estimate(volume, case.spacing, case.softened)
    if not max(_WEAKEST, _SURE * error) < abs(estimate) < _STRONGEST:
        return None
    restored = gamma.apply(volume, case.spacing, math.exp(-estimate))
    return Repair(restored, _LEFT, {"gamma": math.exp(estimate)})
