"""MRIQC's image quality measures (Esteban et al. 2017), by their published definitions.

The formulas are MRIQC's. The masks are our own, so the figures rank scans as MRIQC's are meant to,
but are not to be pooled with them.
"""

import math

import numpy as np
from scipy import ndimage
from torch import Tensor

from mrmend.core.filters import steps_of
from mrmend.core.geometry import Spacing
from mrmend.core.head import head_mask
from mrmend.quality.tissues import Tissues

DICTIONARY: dict[str, dict[str, str]] = {
    "snr": {
        "LongName": "Signal-to-noise ratio",
        "Description": "A tissue's median over its standard deviation, with shading divided out, "
        "averaged over CSF, grey and white matter, as MRIQC's snr_total. Higher is better.",
    },
    "cnr": {
        "LongName": "Contrast-to-noise ratio",
        "Description": "The gap between grey and white matter, over the root sum of their "
        "variances and the air's (Magnotta and Friedman 2006). Higher is better. "
        "n/a if the air was zeroed, removed or filled with noise.",
    },
    "cjv": {
        "LongName": "Coefficient of joint variation",
        "Description": "The summed spreads of grey and white matter over the gap between them, "
        "with shading divided out (Ganzetti et al. 2016). Lower is better.",
    },
    "efc": {
        "LongName": "Entropy focus criterion",
        "Description": "The entropy of the intensities, as a share of a uniform image's (Atkinson "
        "et al. 1997). Ghosts and blur raise it. Lower is better. "
        "n/a if the air was zeroed, removed or filled with noise.",
    },
    "fber": {
        "LongName": "Foreground-to-background energy ratio",
        "Description": "The median energy in the head over that in the air (Shehzad et al. 2015). "
        "Higher is better. n/a if the air was zeroed, removed or filled with noise.",
    },
    "fwhm_mm": {
        "LongName": "Smoothness, as a full width at half maximum",
        "Description": "The width of the Gaussian that would make white noise as smooth as the "
        "brain is, from first differences (Forman et al. 1995), averaged over the three axes. "
        "Lower is sharper, or noisier.",
        "Units": "mm",
    },
}

_MAD_TO_SIGMA = 1.482602218505602  # For a normal distribution.
_SAMPLE_MM = 3.0  # Between the voxels that stand for the whole volume.
# The rest were set by hand on whole 1 mm heads of ten scanners, and IXI's.
_FEWEST = 100  # Voxels, of a tissue or of pairs of neighbours.
_LEAST_AIR, _MOST_ZEROS = 0.05, 0.3  # As a share of the head; as a share of the air.
_BRIGHTEST_AIR = 0.25  # Its median. Noise of 10% gives 0.12, and an MP2RAGE about 0.5.
_FAINTEST_AIR = 1e-4  # Less is what rounding leaves of zeros in a Fourier transform.
_SCALP_MM = 9.0  # Air begins this far from the head.
_STRIPPED = 1.25  # A head is this many times larger than its brain, at least.


def snr(level: float, sigma: float, count: int) -> float:
    """μ / (σ √(n / (n − 1))), within one tissue of n voxels (Esteban et al. 2017)."""
    return level / (sigma * math.sqrt(count / (count - 1)))


def cnr(
    white: float, grey: float, sigma_air: float, sigma_white: float, sigma_grey: float
) -> float:
    """|μ_WM − μ_GM| / √(σ²_air + σ²_WM + σ²_GM): MRIQC's form of Magnotta and Friedman 2006."""
    return abs(white - grey) / math.hypot(sigma_air, sigma_white, sigma_grey)


def cjv(white: float, grey: float, sigma_white: float, sigma_grey: float) -> float:
    """(σ_WM + σ_GM) / |μ_WM − μ_GM| (Ganzetti et al. 2016)."""
    return (sigma_white + sigma_grey) / abs(white - grey)


def efc(values: np.ndarray, count: float | None = None) -> float:
    """−Σ p ln p / (√N ln √N), where p = x / √Σx² (Atkinson et al. 1997, normalised as by MRIQC).

    It is 0 if one voxel holds all the energy, and 1 if all are alike. `values` may be an even
    sample of an image that has `count` voxels.
    """
    count = count or values.size
    lit, each = values[values > 0].astype(float), count / values.size
    shares = lit / math.sqrt(each * (lit @ lit))
    return float(-each * (shares @ np.log(shares)) / (math.sqrt(count) * math.log(count) / 2))


def fber(head: np.ndarray, air: np.ndarray) -> float:
    """median(head²) / median(air²) (Shehzad et al. 2015, with MRIQC's medians for means)."""
    return float(np.median(np.square(head)) / np.median(np.square(air)))


def fwhm_mm(voxels: np.ndarray, spacing: Spacing, mask: np.ndarray) -> float | None:
    """The mean over the axes of d √(−2 ln 2 / ln(1 − var(Δx) / (2 var(x)))).

    Δx is the difference of neighbours in `mask`, d mm apart (Forman et al. 1995; the classic
    estimate of AFNI's 3dFWHMx). An axis is left out if its neighbours are few or not correlated.
    """
    inside = voxels[mask]
    variance = float(inside.var()) if inside.size >= _FEWEST else 0.0
    widths = []
    for axis, size in enumerate(spacing):
        ahead, behind = ((slice(None),) * axis + (part,) for part in (np.s_[1:], np.s_[:-1]))
        changes = (voxels[ahead] - voxels[behind])[mask[ahead] & mask[behind]]
        if changes.size >= _FEWEST and 0 < (loss := float(changes.var()) / 2) < variance:
            widths.append(size * math.sqrt(-2 * math.log(2) / math.log1p(-loss / variance)))
    return sum(widths) / len(widths) if widths else None


def measure(
    volume: Tensor, spacing: Spacing, brain: Tensor, tissues: Tissues | None
) -> dict[str, float | None]:
    """Every measure of `DICTIONARY`, with None for those that mean nothing in this scan.

    `volume` has air at 0 and bright brain tissue at 1. The measures of tissues are taken with the
    field divided out, as in MRIQC; `efc`, `fber` and `fwhm_mm` on the scan as it is.
    """
    voxels, mask = volume.numpy(), brain.numpy()
    found: dict[str, float | None] = dict.fromkeys(DICTIONARY)
    steps = steps_of(spacing, _SAMPLE_MM)
    every = tuple(slice(None, None, step) for step in steps)
    sample, sampled_brain = voxels[every].clip(min=0), mask[every].copy()
    if not sampled_brain.any():
        return found
    (kept,) = ndimage.find_objects(sampled_brain.astype(np.uint8))
    box = tuple(
        slice(max(0, (part.start - 1) * step), part.stop * step)
        for part, step in zip(kept, steps, strict=True)
    )
    found["fwhm_mm"] = fwhm_mm(voxels[box], spacing, mask[box])

    sigma_air = None
    if regions := _regions(sample, tuple(np.multiply(steps, spacing)), sampled_brain):
        head, air, acquired = (sample[region] for region in regions)
        found["efc"] = efc(acquired, acquired.size * voxels.size / sample.size)
        found["fber"], sigma_air = fber(head, air), float(air.std())
    if tissues is not None:
        found |= _of_tissues(voxels, tissues, sigma_air)
    return found


def _regions(
    sample: np.ndarray, spacing: Spacing, brain: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The head, the air, and all that is neither padding nor defaced. None if there is no air."""
    if not sample.any():
        return None
    # Twice the darkest fifth's top is above most of the air's noise, which would pass for head.
    floor = min(2 * float(np.quantile(sample[sample > 0], 0.2)), _BRIGHTEST_AIR)
    head = head_mask(sample.clip(floor, 1), spacing) | brain
    near = ndimage.maximum_filter(head, [2 * n + 1 for n in steps_of(spacing, _SCALP_MM)])
    # Rounded noise has lone zeros. Only those in solid blocks were put there.
    acquired = ndimage.minimum_filter(ndimage.maximum_filter(sample > 0, 3), 3)
    air = acquired & ~near
    if head.sum() < _STRIPPED * brain.sum() or air.sum() < max(_FEWEST, _LEAST_AIR * head.sum()):
        return None
    values = sample[air]
    if (values == 0).mean() >= _MOST_ZEROS or not _FAINTEST_AIR < np.median(
        values
    ) <= _BRIGHTEST_AIR:
        return None
    return head & acquired, air, acquired


def _of_tissues(voxels: np.ndarray, tissues: Tissues, sigma_air: float | None) -> dict[str, float]:
    flat = voxels[tuple(tissues.points)] * np.exp(-tissues.field)
    csf, grey, white = (flat[tissues.labels == label] for label in range(3))
    varied = [part for part in (grey, white, csf) if part.size >= _FEWEST and part.std() > 0]
    if len(varied) < 2 or varied[1] is not white:
        return {}
    ratios = [snr(float(np.median(part)), float(part.std()), part.size) for part in varied]
    found = {"snr": sum(ratios) / len(ratios)}
    levels = float(np.median(white)), float(np.median(grey))
    if levels[0] != levels[1]:
        found["cjv"] = cjv(*levels, _robust_sigma(white), _robust_sigma(grey))
    if sigma_air is not None:
        found["cnr"] = cnr(*levels, sigma_air, float(white.std()), float(grey.std()))
    return found


def _robust_sigma(values: np.ndarray) -> float:
    return _MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values))))
