"""Voxels that are no part of the image, and would mislead every stage: hot ones, and wild air.

They are set aside while a scan is repaired, and put back as they were.
"""

import numpy as np
import torch
from torch import Tensor

from mrmend.core.filters import box
from mrmend.quality import noise
from mrmend.scans.intensity import sample

# Beyond the scan's 0.1st and 99.9th percentiles, in units of their distance. Fat and vessels in
# 16 real scans of other scanners reach 2.4.
_HOT = 3.0
# Noise, as a share of bright tissue. An MP2RAGE's air is spread over its whole range, with an SD
# of 0.29, while the brain's is under 0.05.
_WILD, _CALM = 0.15, 0.06
_WILD_SHARE, _CALM_SHARE = 0.15, 0.02  # Of the field of view: the least air, and the least brain.


def replace_hot_voxels(voxels: Tensor) -> Tensor | None:
    """Give each the median of its neighbours, in place. Returns their mask, if there are any."""
    low, high = np.percentile(sample(voxels.numpy()), [0.1, 99.9]).tolist()
    lowest, highest = low - _HOT * (high - low), high + _HOT * (high - low)
    if high == low or (voxels.min() >= lowest and voxels.max() <= highest):
        return None
    hot = (voxels < lowest) | (voxels > highest)
    around = hot.nonzero()[:, None] + torch.cartesian_prod(*[torch.arange(-1, 2)] * 3)
    inside = torch.minimum(around.clamp(min=0), torch.tensor(voxels.shape) - 1)
    voxels[hot] = voxels[inside.unbind(2)].median(1).values.clamp(low, high)
    return hot


def wild_air(volume: Tensor) -> Tensor | None:
    """The mask of air that is far noisier than tissue, as a ratio of two images makes it."""
    spread, level = noise.block_statistics(volume)
    calm = (spread < _CALM) & (level > 0.25)
    if (spread > _WILD).float().mean() < _WILD_SHARE or calm.float().mean() < _CALM_SHARE:
        return None
    roughness = box((volume - box(volume)).abs_(), 2)
    return roughness > 0.5 * spread[spread > _WILD].median()
