"""Noise: measure its standard deviation, and give that to the refiner.

`mrmend.mend.stages.base` says where the constants come from.
"""

from torch import Tensor

from mrmend.mend.stages.base import Case, Repair
from mrmend.quality.noise import measure, of_a_real_scan

# Every scan has some noise, which is left alone. Only in a cube, whose clean version has no
# negative voxel, can fainter noise be told from the scan's own.
_OWN_NOISE, _FAINTEST = 0.025, 0.002  # σ.
_LEFT, _LEFT_POWER, _LEFT_MOST = 0.12, 0.4, 0.7  # Fitted: `Repair.left` as a power of σ.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds `std`, and whether its `kind` is Gaussian or Rician."""
    if case.noise is None:
        sigma, rician = (of_a_real_scan if case.native else measure)(volume, case.spacing)
    else:
        sigma, rician = case.noise, True
    if sigma < (_OWN_NOISE if case.native or rician else _FAINTEST):
        return None
    name = "rician" if rician and case.networks.refiner.is_trained_for("rician") else "noise"
    restored = case.denoised(volume, sigma, name)
    if not rician and sigma < _OWN_NOISE:
        case.undenoised = volume, sigma
    details = {"std": sigma, "kind": "Rician" if rician else "Gaussian"}
    return Repair(restored, min(_LEFT_MOST, _LEFT / sigma**_LEFT_POWER), details, severity=sigma)
