"""The bias field: estimate it on a thumbnail, and divide by it if that sharpens the histogram.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.bias import polynomial
from mrmend.core.filters import box
from mrmend.core.head import intensity_scale
from mrmend.mend.networks.bias_estimator import ORDER
from mrmend.mend.stages.base import Case, Repair
from mrmend.quality import noise
from mrmend.quality.thumbnail import SIDE, Thumbnail

_PASSES = 3  # Each estimates what the one before has left.
_LEFT = 0.2  # Fitted: see `Repair.left`.
_WEAKEST = {False: 0.06, True: 0.1}  # The RMS log field of a cube, and of a native scan.
_LOSSY = ("noise", "motion", "anisotropy")
_LOSSY_TOP = 0.93  # Fitted: those repairs round off the brightest voxels to this amplitude.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds `log_field_rms`, the field's strength inside the head."""
    estimator = case.networks.bias_estimator
    if not estimator.is_trained:
        return None
    thumbnail = Thumbnail(volume, case.spacing)
    cube = thumbnail.cube().clamp_(min=0)
    if case.native and "noise" not in case.found:
        cube = _without_noise_floor(cube, volume, case)
    flat = cube
    coefficients, line = torch.zeros(estimator.basis.shape[1]), np.linspace(-1, 1, SIDE)
    for _ in range(_PASSES):
        coefficients[1:] += estimator(flat[None].to(estimator.basis))[0, 1:].cpu()
        field = polynomial(cube, [line] * 3, coefficients.tolist(), ORDER)
        flat = cube * field.neg().clamp(-3, 3).exp()
    spread = estimator.spread(
        coefficients[None].to(estimator.basis), flat[None].to(estimator.basis)
    )
    strength = float(spread.sqrt())
    # Weights for native scans train on far harder cases than they usually meet.
    doubt = float(estimator.error) * (0.7 if case.native else 2)
    sigma = case.found.get("noise", {}).get("severity", 0.0)
    if not strength > max(_WEAKEST[case.native], doubt) + sigma / 2:
        return None
    head = box(flat) > 0.15 * intensity_scale(flat.numpy())
    if _entropy(flat, head) >= _entropy(cube, head):
        return None
    # Far from the head nothing holds the polynomial, so it is kept near the range it has inside.
    low, high = float(field[head].min()) - 0.3, float(field[head].max()) + 0.3
    full = polynomial(volume, thumbnail.coordinates(volume.shape), coefficients.tolist(), ORDER)
    restored = full.clamp_(low, high).neg_().exp_().mul_(volume)
    if case.native:
        restored *= cube[head].median() / flat[head].median()
    else:
        top = _LOSSY_TOP if any(name in case.found for name in _LOSSY) else 1.0
        restored *= top / intensity_scale(restored.numpy())
    return Repair(restored, _LEFT, {"log_field_rms": strength})


def _without_noise_floor(cube: Tensor, volume: Tensor, case: Case) -> Tensor:
    """A magnitude's noise lifts air and dark tissue, which would be read as shading.

    The mean of a Rician is about √(x² + 1.2 σ²) in dark tissue. In air it is 1.25 σ, and the root
    would magnify what little it varies, so all from 2 σ down to that fades out.
    """
    sigma, rician = noise.measure(volume, case.spacing)
    if not (rician and sigma):
        return cube
    tissue = ((cube / sigma - 1.25) / 0.75).clamp_(0, 1)
    return (cube.square() - 1.2 * sigma**2).clamp_(min=0).sqrt_().mul_(tissue)


def _entropy(cube: Tensor, head: Tensor) -> float:
    """Of the log intensities. Taking out a real field makes each tissue's peak sharper."""
    values = cube[head & (cube > 0)].log()
    counts = torch.histc(values - values.median(), 100, -2.5, 2.5)
    return float(torch.special.entr(counts / counts.sum()).sum())
