"""The direction in which motion rings, and the planes of k-space that it has spoiled.

An error that fills a few planes of k-space is a narrow band of waves along the phase-encoding axis.
It shows best where the anatomy is flat. There, its autocorrelation has a long ray in that
direction, wherever the slab was tilted to.

The constants were set on simulated motion in the training heads.
"""

from functools import cache, partial

import numpy as np
import torch
from scipy import ndimage
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from mrmend.core.files import Record
from mrmend.core.filters import box, pool, spread
from mrmend.core.shears import Shear
from mrmend.quality.inspection import Inspection

_LAGS = (10, 64)  # In voxels along the ray. Nearer lags show anatomy.
_STEEPEST, _COARSE, _FINE = 0.52, 0.02, 0.004  # Slopes: the most, and the steps of two searches.
# A further ray counts from this share of the strongest one's energy, if it is so many coarse steps
# from a stronger one.
_RIVAL, _APART, _MOST_RAYS = 0.3, 3, 3
_WHITENING = 0.75  # The power of the smoothed spectrum that is divided out.
_PLANES = 256
_CALM = 0.1  # The quantile of the local variance below which a voxel counts no more.
_SPOILED, _OF_THE_WORST = (
    0.08,
    0.3,
)  # A band's least excess of log power; and its share of the most.
_WIDEST = 13  # In planes. A wider band cannot be told from the anatomy's own spectrum.
_CYCLES = (0.015, 0.4)  # A mm: where bands are sought.


class Ripples:
    """The fine detail of one brain.

    `directions` gives the unit vectors near an axis along which it may ring, likeliest first.
    """

    def __init__(self, inspection: Inspection) -> None:
        self.spacing, self.detail = inspection.spacing, _detail(inspection)
        self.directions = cache(partial(_directions, _echoes(self.detail), self.spacing))

    def describe(self, axis: int, direction: np.ndarray) -> Record:
        """The `axis`, the `direction` along the volume's axes, and the spoiled `planes`.

        Those are bands, each from and to a distance from k-space's centre in cycles a mm.
        """
        steps = direction / self.spacing
        return {
            "axis": axis,
            "direction": direction.round(4).tolist(),
            "planes": _bands(self.detail, self.spacing, axis, steps / steps[axis]),
        }


def _detail(inspection: Inspection) -> Tensor:
    """The brain's fine detail, over the local variance of that detail."""
    volume, shape = inspection.volume, inspection.volume.shape
    detail = volume - spread(box(pool(volume, [2] * 3)), shape)
    variance = spread(box(pool(detail.square(), [2] * 3)), shape)
    usual = variance[::4, ::4, ::4][inspection.core[::4, ::4, ::4] > 0]
    floor = usual.quantile(_CALM) if len(usual) else 1
    return detail.mul_(inspection.core).div_(variance.add_(floor + 1e-12))


def ray_of(error: Tensor, axis: int) -> np.ndarray:
    """The direction near this axis, in voxels, with 1 along the axis."""
    direction = _directions(_echoes(error), np.ones(3), axis)[0]
    return direction / direction[axis]


def _echoes(error: Tensor) -> Tensor:
    """The autocorrelation of the whitened volume, with no lag in the middle."""
    sides = [next_fast_len(max(side, 2 * _LAGS[1] + 16), real=True) for side in error.shape]
    power = torch.view_as_real(torch.fft.rfftn(error, sides)).square().sum(-1)
    power = torch.fft.fftshift(power, (0, 1))
    smooth = spread(box(pool(power, [6] * 3)), power.shape)
    power /= (smooth + 0.05 * smooth.mean() + 1e-20) ** _WHITENING
    return torch.fft.fftshift(torch.fft.irfftn(torch.fft.ifftshift(power, (0, 1)), sides))


def _directions(echoes: Tensor, spacing: np.ndarray, axis: int) -> list[np.ndarray]:
    lags, size = torch.arange(*_LAGS)[:, None], torch.tensor(echoes.shape)

    def peaks(around: Tensor, reach: float, step: float) -> Tensor:
        line = torch.arange(-round(reach / step), round(reach / step) + 1) * step
        lines = [torch.zeros(1) if index == axis else line for index in range(3)]
        directions = torch.cartesian_prod(*lines) + around
        points = (directions[:, None] * lags + size // 2) * 2 / (size - 1) - 1
        rays = functional.grid_sample(
            echoes[None, None], points.flip(-1)[None, None], align_corners=True
        )
        energy = (rays[0, 0, 0].square() @ lags[:, 0].float()).view(1, len(line), len(line))
        highest = functional.max_pool2d(energy, 2 * _APART + 1, 1, _APART)
        heights, order = (energy * (energy == highest)).flatten().topk(_MOST_RAYS)
        return directions[order[: 1 + int((heights[1:] > _RIVAL * heights[0]).sum())]]

    coarse = peaks(torch.eye(3)[axis], _STEEPEST, _COARSE)
    rays = [peaks(ray, _COARSE, _FINE)[0].numpy() * spacing for ray in coarse]
    return [ray / np.linalg.norm(ray) for ray in rays]


def _bands(ripples: Tensor, spacing: np.ndarray, axis: int, steps: np.ndarray) -> list[list[float]]:
    """The runs of planes whose power stands out from that of the planes around them."""
    lines = Shear(ripples.shape, axis, steps.tolist()).apply(ripples).movedim(axis, 2)
    lines = pool(lines, [2, 2, 1]).flatten(0, 1)
    logs = torch.fft.rfft(lines, _PLANES).abs().square().sum(0).add(1e-20).log().numpy()
    rates = np.fft.rfftfreq(_PLANES, np.linalg.norm(steps * spacing))
    usual = ndimage.gaussian_filter1d(ndimage.grey_opening(logs, _WIDEST, mode="nearest"), 1)
    excess = (logs - usual) * (rates > _CYCLES[0]) * (rates < _CYCLES[1])
    runs, _ = ndimage.label(excess > max(_SPOILED, _OF_THE_WORST * excess.max()))
    edges = np.append(rates - rates[1] / 2, rates[-1]).clip(min=0).round(3).tolist()
    return [[edges[run.start], edges[run.stop]] for (run,) in ndimage.find_objects(runs)]
