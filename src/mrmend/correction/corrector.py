"""One set of weights, applied to one scan at a time on the scan's own grid and scale."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from mrmend.artifacts.settings import NAMES, choose
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath
from mrmend.core.geometry import contiguous
from mrmend.core.head import intensity_scale
from mrmend.correction import fixed_grid, verdict
from mrmend.networks.mend.filters import box, pool
from mrmend.networks.mend.model import Mend
from mrmend.scans.volume import Volume
from mrmend.training import hardware
from mrmend.training.weights import SHIPPED, load_network, read_tensors

# Another scanner's contrast is no artifact, so gamma is repaired only when it is asked for.
DEFAULT_REPAIRS = tuple(name for name in NAMES if name != "gamma")
_MAKE_NEGATIVES = {"spike", "ghosting", "noise", "motion"}


class Corrector:
    """`model` is a weights file of the workflow; by default, the weights that come with mrmend.

    >>> repaired, report = Corrector(only=["noise"])(read_scan("scan.nii.gz"))
    """

    def __init__(self, model: StrPath | None = None, only: Iterable[str] | None = None) -> None:
        path = Path(model or SHIPPED)
        self.repairs = tuple(choose(0, {}, only)) if only else DEFAULT_REPAIRS
        self.network, self.about = load_network(path), read_tensors(path, "weights")[1]
        self.device = hardware.best_device()
        self.network.to(self.device)
        name = self.about["architecture"]["network"]
        if only and not isinstance(self.network, Mend):
            raise MrmendError(f"--only needs Mend's weights: '{name}' cannot tell artifacts apart.")
        self.judge = self.network if isinstance(self.network, Mend) else load_network(SHIPPED)
        assert isinstance(self.judge, Mend)
        hardware.place(self.judge, self.device)
        self.judge.refiner.precision = hardware.half_precision(self.device)  # As it was trained.
        self.identity = {
            "file": path.name,
            "network": name,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        }

    def __call__(self, scan: Volume) -> tuple[Volume, Record]:
        """The repaired scan, and a report of its `artifacts` and `verdict`."""
        ras = scan.to_ras()
        fixed_grid.check_fit(self.about, ras, any_grid=self.judge is self.network)
        voxels = torch.from_numpy(contiguous(ras.voxels).astype(np.float32))
        offset, scale = normalisation(voxels)
        volume = voxels.sub_(offset).div_(scale)
        result, found = self._survey(volume, ras, {*DEFAULT_REPAIRS, *self.repairs})
        if self.judge is not self.network:
            result = fixed_grid.predict(self.network, self.about, volume, ras.spacing, self.device)
            artifacts = verdict.remeasured(found, self._survey(result, ras, DEFAULT_REPAIRS)[1])
        elif all(finding["name"] in self.repairs for finding in found):
            artifacts = verdict.estimated(found, found)
        else:  # What is left unrepaired must still be reported.
            result, repaired = self._survey(volume, ras, self.repairs)
            artifacts = verdict.estimated(found, repaired)
        changed = not torch.equal(result, volume)
        report = {"verdict": verdict.of(artifacts, changed), "changed": changed}
        report |= {"intensity_scale": scale, "artifacts": artifacts}
        if not changed:
            return scan, report
        repaired_names = {name for name, entry in artifacts.items() if entry["repaired"]}
        result = _within_bounds(result, volume, repaired_names)
        return scan.from_ras(result.mul_(scale).add_(offset).numpy()), report

    def _survey(
        self, volume: torch.Tensor, ras: Volume, names: Iterable[str]
    ) -> tuple[torch.Tensor, list[Record]]:
        assert isinstance(self.judge, Mend)
        return self.judge.repair(volume, ras.spacing, set(names), native=True)


def normalisation(voxels: torch.Tensor) -> tuple[float, float]:
    """The offset and scale that put the air at 0 and bright tissue at 1, from this scan alone.

    Noise and spikes lift the air too, but they leave some voxels near 0, and their local mean is
    not negative.
    """
    step = max(1, round((voxels.numel() / 2**21) ** (1 / 3)))
    sample, lowest = voxels[::step, ::step, ::step].numpy(), float(voxels.min())
    span = float(np.percentile(sample, 99.9)) - lowest
    air = float(np.percentile(pool(voxels, [8] * 3).numpy(), 10))
    offset = lowest if lowest > 0.01 * span or air < -0.08 * span else 0.0
    return offset, intensity_scale(sample - offset) or float(voxels.max()) - offset or 1.0


def _within_bounds(result: torch.Tensor, volume: torch.Tensor, repaired: set[str]) -> torch.Tensor:
    """No voxel turns negative, and regions that were masked out, such as a face, stay empty."""
    floor = volume.clamp(max=0) * (not repaired & _MAKE_NEGATIVES)
    result = torch.maximum(result, floor)
    empty = volume == 0
    if "anisotropy" not in repaired and empty.any():  # Thick slices zero the outermost planes.
        result.masked_fill_(empty & (box(empty.float()) > 0.3), 0)
    return result
