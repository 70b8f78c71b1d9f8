"""Remove noise, or a zipper, with the denoiser."""

import torch
from torch import Tensor

from mrmend.core.filters import bounds
from mrmend.networks.tiling import in_tiles
from mrmend.quality import zipper
from mrmend.quality.exam import Exam
from mrmend.quality.reasons import finding
from mrmend.runtime.devices import reduced_precision
from mrmend.training.weights import load_pretrained

_CONTEXT = (16, 16, 16)  # In voxels around a zipper.


def denoise(exam: Exam) -> Tensor:
    return _denoised(exam.volume, exam.device)


def remove_zipper(exam: Exam) -> Tensor | None:
    """Only its planes change. None if there are none."""
    planes = finding(exam, "zipper")[1].get("planes")
    weights = zipper.weights(exam.volume.shape, exam.spacing, planes) if planes else None
    if weights is None or not weights.any():
        return None
    near, result = bounds(weights > 0, _CONTEXT), exam.volume.clone()
    result[near] = torch.lerp(result[near], _denoised(result[near], exam.device), weights[near])
    return result


def _denoised(volume: Tensor, device: torch.device) -> Tensor:
    network = load_pretrained("denoiser", device)
    with reduced_precision(device):
        return in_tiles(volume, lambda tile, _: network(tile[None].to(device))[0])
