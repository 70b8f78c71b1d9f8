"""The volumes of three classes of intensity in a brain: CSF, grey matter and white matter."""

import numpy as np
from skimage.filters import threshold_multiotsu

_RANGE = (0.5, 99.5)  # Percentiles. Vessels and outliers beyond them would take a class.
_BINS = 256  # scikit-image gives the middle of each class's last bin.


def class_shares(values: np.ndarray) -> np.ndarray:
    """Of the dark, the middle and the bright class, by Otsu's two thresholds.

    Grey matter is the middle one, in a T1 and in a T2. No shading is removed first.
    """
    values = values.clip(*np.percentile(values, _RANGE))
    try:
        thresholds = threshold_multiotsu(values, nbins=_BINS) + np.ptp(values) / _BINS / 2
    except ValueError:  # It has under three levels.
        return np.array([0.0, 1.0, 0.0])
    return np.bincount(np.digitize(values, thresholds), minlength=3) / values.size


def tissue_errors(image: np.ndarray, clean: np.ndarray, brain: np.ndarray) -> dict[str, float]:
    """In percent: the three volumes' errors over twice the brain's, and grey matter's change."""
    if not (brain.any() and np.isfinite(image).all()):
        return {"tissue_error": np.nan, "grey_change": np.nan}
    own, true = class_shares(image[brain]), class_shares(clean[brain])
    return {
        "tissue_error": float(50 * np.abs(own - true).sum()),
        "grey_change": float(100 * (own[1] / true[1] - 1)),
    }
