"""Remove noise, or a zipper, with Mend's refiner, at the level that the detectors have measured."""

import math

import torch
from torch import Tensor

from mrmend.artifacts import blur
from mrmend.core.files import Record
from mrmend.core.filters import bounds
from mrmend.core.geometry import Spacing
from mrmend.mend.networks.refiner import Refiner, Task
from mrmend.quality import noise, zipper
from mrmend.quality.exam import Exam
from mrmend.quality.reasons import finding

_CONTEXT = (16, 16, 16)  # In voxels around a zipper.
# Two Gaussians' σ; and the factor on their difference, which is the voxel size in mm up to this. In
# six training heads at 2 mm, a 6 mm lesion then keeps 93% of its contrast or more, and not 73%.
_LESION_MM, _GIVEN_BACK = (2.0, 8.0), 2.0
_ZIPPER_SHARE = 0.6  # Of its σ, which the refiner is told. Chosen on two training heads.


def denoise(exam: Exam, refiner: Refiner) -> tuple[Tensor, Record]:
    """Voxels under 1 mm hold more noise than `mrmend check` reports, so the larger σ is taken."""
    volume = exam.volume / exam.top
    sigma, rician = noise.of_a_real_scan(volume, exam.spacing)
    sigma = max(sigma, (finding(exam, "noise")[0] or 0) / exam.top)
    task = Task("rician" if rician else "noise", sigma, min(exam.spacing))
    kind = "Rician" if rician else "Gaussian"
    calm = _keeping_lesions(refiner.restore(volume, task), volume, exam.spacing)
    return calm.mul_(exam.top), {"kind": kind}


def _keeping_lesions(calm: Tensor, noisy: Tensor, spacing: Spacing) -> Tensor:
    """Give back what was removed at the scale of a small lesion, where there is little noise.

    The least squared error comes of doubting every faint spot, and so of dimming the real ones.
    """
    removed = noisy - calm
    small, large = (blur.apply(removed, spacing, [sigma] * 3) for sigma in _LESION_MM)
    return calm.add_(small.sub_(large), alpha=min(_GIVEN_BACK, math.cbrt(math.prod(spacing))))


def remove_zipper(exam: Exam, refiner: Refiner) -> tuple[Tensor, Record] | None:
    """Only its planes change. None if there are none."""
    sigma, details = finding(exam, "zipper")
    planes = details.get("planes")
    weights = zipper.weights(exam.volume.shape, exam.spacing, planes) if planes else None
    if not sigma or weights is None or not weights.any():
        return None
    near, result = bounds(weights > 0, _CONTEXT), exam.volume.clone()
    task = Task("noise", _ZIPPER_SHARE * sigma / exam.top, min(exam.spacing))
    calm = refiner.restore(result[near] / exam.top, task).mul_(exam.top)
    result[near] = torch.lerp(result[near], calm, weights[near])
    return result, {}
