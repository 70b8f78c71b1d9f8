"""Coil maps by SigPy's ESPIRiT (Uecker et al. 2014), from the fully sampled centre."""

import numpy as np

from mrmend.core.errors import MrmendError
from mrmend.kspace.masks import calibration_width

NARROWEST, _WIDEST = 8, 24  # The calibration region's side, in samples; 24 is SigPy's default.
MOST_COILS = 12  # Set by hand, to bound the time of a slice.


def check_calibration(mask: np.ndarray) -> int:
    """The side of the centre to calibrate on, for a mask `[ky, kx]` that has one."""
    width = calibration_width(mask)
    if width < NARROWEST:
        raise MrmendError(
            f"There is no calibration region: coil maps need a fully sampled centre of at least "
            f"{NARROWEST}×{NARROWEST} samples, and this k-space has {width}×{width}. "
            "Only --method zero-filled works without one."
        )
    return min(width, _WIDEST)


def compressed(kspace: np.ndarray) -> np.ndarray:
    """At most `MOST_COILS` virtual coils: the principal components of `[coils, ky, kx]`."""
    if len(kspace) <= MOST_COILS:
        return kspace
    samples = kspace.reshape(len(kspace), -1)
    vectors = np.linalg.eigh(samples @ samples.conj().T)[1][:, : -MOST_COILS - 1 : -1]
    return np.tensordot(vectors.conj().T, kspace, 1)


def coil_maps(kspace: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`[coils, ky, kx]`, with a root sum of squares of 1, or 0 where no coil sees anything."""
    if len(kspace) == 1:
        return np.ones_like(kspace)
    from sigpy.mri.app import EspiritCalib

    width = check_calibration(mask)
    options = {"kernel_width": min(6, width // 3 + 1), "crop": 0.9, "max_iter": 30}
    with np.errstate(invalid="ignore", divide="ignore"):
        maps = EspiritCalib(kspace, width, show_pbar=False, **options).run()
    return np.nan_to_num(maps).astype(np.complex64)
