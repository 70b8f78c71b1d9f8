"""A classifier of patches, which tells whether a head moved and along which axis.

The constants were set by hand. Stored weights depend on them.
"""

import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.core.filters import box, pool

PATCH = (40, 40, 64)  # In voxels, with the phase-encoding axis last.
TYPICAL_ERROR = 0.03  # An RMS error, as a share of bright tissue.
_PATCHES = 24  # That are averaged for one scan.


class MotionDetector(nn.Module):
    """For each patch: the logit that the head moved while its last axis was encoded, and the log
    of the RMS error that this caused, over `TYPICAL_ERROR`.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv3d(2, width, (2, 2, 6), 2, (0, 0, 2)),
            nn.ReLU(),
            nn.Conv3d(width, width, 3, (2, 2, 1), 1),
            nn.ReLU(),
            nn.Conv3d(width, 2 * width, 3, (1, 1, 2), 1),
            nn.ReLU(),
            nn.Conv3d(2 * width, 2 * width, 3, 2, 1),
            nn.ReLU(),
        )
        for layer in self.features:
            if isinstance(layer, nn.Conv3d):
                nn.init.kaiming_normal_(layer.weight)
        self.head = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2)
        )

    def forward(self, patches: Tensor) -> Tensor:
        """Patches `[batch, 1, x, y, z]` to `[batch, 2]`."""
        smooth = box(patches)
        detail = (patches - smooth) / (0.02 + 0.15 * smooth.abs())
        features = self.features(torch.cat([torch.asinh(patches / 0.05) / 2, detail.asinh()], 1))
        return self.head(features.float().mean((2, 3, 4))).float()

    def examine(self, volume: Tensor) -> tuple[float, float]:
        """The mean logit and the RMS error, over patches spread across the head."""
        padding = [n for s, p in zip(volume.shape, PATCH, strict=True) for n in (max(0, p - s), 0)]
        volume = functional.pad(volume, padding[::-1])
        starts = [np.arange(0, s - p + 1, 16) for s, p in zip(volume.shape, PATCH, strict=True)]
        tissue = (pool(volume, [8] * 3) > 0.1).numpy()
        places = [
            tuple(slice(a, a + p) for a, p in zip(start, PATCH, strict=True))
            for start in itertools.product(*starts)
        ]
        filled = np.array(
            [tissue[tuple(slice(s.start // 8, s.stop // 8) for s in at)].mean() for at in places]
        )
        inside = np.flatnonzero(filled >= 0.5 * filled.max())
        chosen = np.random.default_rng(0).permutation(inside)[:_PATCHES]
        patches = torch.stack([volume[places[index]] for index in chosen])[:, None]
        logits, errors = self(patches.to(next(self.parameters()))).unbind(1)
        return float(logits.mean()), TYPICAL_ERROR * math.exp(float(errors.mean()))
