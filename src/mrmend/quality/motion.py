"""The direction in which motion rings, and the planes of k-space that it has spoiled.

An error that fills a few planes of k-space is a narrow band of waves along the phase-encoding axis.
So its autocorrelation has a long ray in that direction, wherever the slab was tilted to.
The constants were set on simulated motion in the training heads.
"""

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
_WHITENING = 0.75  # The power of the smoothed spectrum that is divided out.
_PLANES = 256
_SPOILED, _OF_THE_WORST = 0.12, 0.55  # A plane's least share of error; and of the worst plane's.
_HIGHEST_CYCLES = 0.35  # A mm. Beyond it there is little but noise.


def describe(inspection: Inspection) -> Record:
    """The nearest `axis`; the `direction`, a unit vector along the volume's axes; and `planes`.

    Those are the spoiled bands, each from and to a distance from k-space's centre in cycles a mm.
    """
    axis, steps = ray_of(inspection.motion_error)
    direction = steps * inspection.spacing
    return {
        "axis": axis,
        "direction": (direction / np.linalg.norm(direction)).round(4).tolist(),
        "planes": _bands(inspection, axis, steps),
    }


def ray_of(error: Tensor) -> tuple[int, np.ndarray]:
    """The axis, and the direction in voxels with 1 along that axis."""
    sides = [next_fast_len(max(side, 2 * _LAGS[1] + 16), real=True) for side in error.shape]
    power = torch.view_as_real(torch.fft.rfftn(error, sides)).square().sum(-1)
    power = torch.fft.fftshift(power, (0, 1))
    smooth = spread(box(pool(power, [6] * 3)), power.shape)
    power /= (smooth + 0.05 * smooth.mean() + 1e-20) ** _WHITENING
    echoes = torch.fft.fftshift(torch.fft.irfftn(torch.fft.ifftshift(power, (0, 1)), sides))
    lags, size = torch.arange(*_LAGS)[:, None], torch.tensor(sides)

    def best(axis: int, around: Tensor, reach: float, step: float) -> tuple[float, Tensor]:
        line = torch.arange(-round(reach / step), round(reach / step) + 1) * step
        lines = [torch.zeros(1) if index == axis else line for index in range(3)]
        directions = torch.cartesian_prod(*lines) + around
        points = (directions[:, None] * lags + size // 2) * 2 / (size - 1) - 1
        rays = functional.grid_sample(
            echoes[None, None], points.flip(-1)[None, None], align_corners=True
        )
        energy = rays[0, 0, 0].square() @ lags[:, 0].float()
        return float(energy.max()), directions[energy.argmax()]

    found = [best(axis, torch.eye(3)[axis], _STEEPEST, _COARSE) for axis in range(3)]
    axis = max(range(3), key=lambda index: found[index][0])
    return axis, best(axis, found[axis][1], _COARSE, _FINE)[1].numpy()


def _bands(inspection: Inspection, axis: int, steps: np.ndarray) -> list[list[float]]:
    shear = Shear(inspection.volume.shape, axis, steps.tolist())
    detail = (inspection.volume - box(inspection.volume, 2)) * inspection.core
    error, signal = (
        torch.fft.rfft(shear.apply(v).movedim(axis, 2)[::2, ::2], _PLANES)
        .abs()
        .square()
        .sum((0, 1))
        for v in (inspection.motion_error, detail)
    )
    rates = np.fft.rfftfreq(_PLANES, np.linalg.norm(steps * inspection.spacing))
    usual = ndimage.gaussian_filter1d(signal.numpy(), 6)
    share = np.sqrt(error.numpy() / (usual + 1e-20)) * (rates < _HIGHEST_CYCLES)
    runs, _ = ndimage.label(share > max(_SPOILED, _OF_THE_WORST * share.max()))
    edges = np.append(rates - rates[1] / 2, rates[-1]).clip(min=0).round(3).tolist()
    return [[edges[run.start], edges[run.stop]] for (run,) in ndimage.find_objects(runs)]
