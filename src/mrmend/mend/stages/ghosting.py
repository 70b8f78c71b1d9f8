"""Ghosts: find the comb of weakened planes in k-space, and restore their strength.

`mrmend.mend.stages.base` says where the constants come from.
"""

from torch import Tensor

from mrmend.core.geometry import apply_along, filter_matrix
from mrmend.mend.stages.base import Case, Repair
from mrmend.quality import ghosts

_LEFT_REAL, _LEFT_MAGNITUDE = 0.1, 0.7  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the comb's `axis`, its period `num_ghosts`, and its depth `intensity`."""
    comb = ghosts.find_comb(volume)
    if comb is None:
        return None
    factors = ghosts.comb_factors(volume.shape[comb.axis], comb.num_ghosts, comb.intensity)
    restored = apply_along(filter_matrix(1 / factors), volume, comb.axis)
    # Ghosts that were taken into a magnitude are no longer linear in the head.
    left = _LEFT_REAL if float(volume.min()) < -1e-3 else _LEFT_MAGNITUDE
    return Repair(restored, left, comb._asdict())
