"""Many small moves, or any motion that cannot be solved. The refiner damps its ringing.

It shows as ghosts in the air, in line with the head. Where the air is masked, a network judges.
"""

import itertools
import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from mrmend.core.geometry import Spacing
from mrmend.networks.mend import moves
from mrmend.networks.mend.filters import box, pool, steps_of
from mrmend.networks.mend.refiner import Refiner, Task
from mrmend.networks.mend.stage import Case, Repair

PATCH = (40, 40, 64)
TYPICAL_ERROR = 0.03
_PATCHES = 24
_FAINTEST_GHOSTS, _HEAD_OVER_AIR = 0.012, 2.8
_SURE = 2.0  # The mean logit above which a scan counts as moved.
# A user's scan needs more. Of 14 still scans from other scanners, a soft one has a logit of 2.0 and
# an interpolated one ghosts of 0.017; 24 training heads with simulated motion have 3.5 or more.
_NATIVE_SURE, _NATIVE_GHOSTS = 3.2, 0.03


class Judge(nn.Module):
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
        self.verdict = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2)
        )

    def forward(self, patches: Tensor) -> Tensor:
        smooth = box(patches)
        detail = (patches - smooth) / (0.02 + 0.15 * smooth.abs())
        features = self.features(torch.cat([torch.asinh(patches / 0.05) / 2, detail.asinh()], 1))
        return self.verdict(features.float().mean((2, 3, 4))).float()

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


def repair(volume: Tensor, case: Case, judge: Judge, refiner: Refiner) -> Repair | None:
    if not refiner.knows("ringing"):
        return None
    (_, (second, _), (ghosts, axis)) = sorted(ghosts_in_air(volume, case.spacing))
    if ghosts > max(_FAINTEST_GHOSTS, 2 * second) and (
        not case.native
        or ghosts > _NATIVE_GHOSTS
        or judge.examine(volume.movedim(axis, 2))[0] > _SURE
    ):
        error, evidence = _HEAD_OVER_AIR * ghosts, {"ghosts_in_air": ghosts}
    elif (moved := moves.evident_axis(volume, case.spacing)) is not None:
        axis, error, evidence = moved, judge.examine(volume.movedim(moved, 2))[1], {}
    else:
        logit, error, axis = max((*judge.examine(volume.movedim(a, 2)), a) for a in range(3))
        if logit < (_NATIVE_SURE if case.native else _SURE):
            return None
        evidence = {"logit": logit}
    told = Task("ringing", error, case.spacing[axis])
    restored = refiner.restore(volume.movedim(axis, 2), told).movedim(2, axis).contiguous()
    return Repair(restored, 0.9, {"axis": axis, "kind": "ringing", **evidence}, severity=error)


def ghosts_in_air(volume: Tensor, spacing: Spacing) -> list[tuple[float, int]]:
    """For each axis, and with it: the RMS signal that air gains by lying in line with the head."""
    steps = steps_of(spacing, 4.0)
    tissue, energy = pool(volume, steps).numpy() > 0.15, pool(volume.square(), steps).numpy()
    air = ~ndimage.binary_dilation(ndimage.binary_fill_holes(tissue), iterations=2)
    levels = []
    for axis in range(3):
        in_line = tissue.sum(axis, keepdims=True) >= 8
        parts = [energy[air & side & (energy > 0)] for side in (in_line, ~in_line)]
        # Where nearly all air is masked out, what is left of it is dark tissue.
        seen = len(parts[0]) > max(50, 0.15 * (air & in_line).sum()) and len(parts[1]) > 50
        extra = np.median(parts[0]) - np.median(parts[1]) if seen else 0
        levels.append((math.sqrt(max(0, extra)), axis))
    return levels
