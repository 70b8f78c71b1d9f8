"""Mend's stages, in the order that undoes the artifacts."""

import math
from collections.abc import Collection, Sequence
from importlib import import_module

import torch
from torch import Tensor

from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record
from mrmend.core.filters import pool, rms
from mrmend.core.geometry import CUBE_MM
from mrmend.mend.networks import Networks
from mrmend.mend.networks.backbone import Block
from mrmend.mend.stages import ORDER
from mrmend.mend.stages.base import Case, Repair

STAGES = {name: import_module(f"mrmend.mend.stages.{name}").repair for name in ORDER}
_SHORTEST_SIDE = 8  # In voxels: one block of the noise estimate.


class Mend(Networks):
    """Repairs the artifacts that it detects, and returns any other volume exactly as it came.

    >>> repaired, findings = mend.repair(volume, (1.0, 1.0, 1.0))
    >>> findings
    [{'name': 'noise', 'severity': 0.08, 'remaining': 0.03, 'std': 0.08, 'kind': 'Gaussian'}]

    The networks run on the module's device, and the rest on the CPU.
    """

    input_skip = True
    blocks = (Block,)
    is_shipped = False

    def forward(self, volumes: Tensor) -> Tensor:
        """Conformed cubes `[batch, 1, x, y, z]`, in and out."""
        spacing = [CUBE_MM / max(volumes.shape[2:])] * 3
        return torch.stack([self.repair(volume[0], spacing)[0] for volume in volumes])[:, None]

    @torch.no_grad()
    def repair(
        self,
        volume: Tensor,
        spacing: Sequence[float],
        only: Collection[str] = ORDER,
        native: bool = False,
    ) -> tuple[Tensor, list[Record]]:
        """Repair a RAS volume `[x, y, z]` of any grid, with bright tissue near 1.

        Each finding has its artifact's `name` and parameters; its `severity`, the estimated RMS
        error in the head; and the estimated error `remaining`. A `native` volume is a user's own
        scan: its faint noise, blur and shading are left alone, and it keeps its scale.
        """
        for name in set(only) - set(ORDER):
            raise unknown_choice("artifact", name, ORDER)
        if volume.ndim != 3 or min(volume.shape) < _SHORTEST_SIDE:
            raise MrmendError(f"Mend needs a 3D volume of 8³ or more, not {tuple(volume.shape)}.")
        x, y, z = map(float, spacing)
        case, current = Case((x, y, z), native, self), volume.float().cpu().contiguous()
        if not (current.isfinite().all() and current.max() > current.min()):
            return volume, []
        for name in (name for name in ORDER if name in only):
            repair = STAGES[name](current, case)
            if repair and repair.volume.isfinite().all():
                case.found[name] = _finding(name, current, repair, native)
                current = repair.volume
        if case.found and not native:
            current = finished(current)
        return current.to(volume.device), list(case.found.values())


def finished(volume: Tensor) -> Tensor:
    """No clean cube has a negative voxel."""
    return volume.clamp(min=0)


def _finding(name: str, before: Tensor, repair: Repair, native: bool) -> Record:
    severity = repair.severity
    if severity is None:
        head = pool(repair.volume, [4] * 3) > 0.1
        change = rms(pool((before - repair.volume).square_(), [4] * 3)[head].sqrt_())
        severity = change if native else change / math.sqrt(1 - repair.left**2)
    sizes = {"severity": severity, "remaining": severity * repair.left}
    return {"name": name} | sizes | repair.details
