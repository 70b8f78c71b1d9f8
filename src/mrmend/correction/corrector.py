"""One set of weights, applied to one scan at a time on the scan's own grid and scale."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from mrmend.artifacts.settings import choose
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath
from mrmend.core.geometry import contiguous
from mrmend.core.head import intensity_scale
from mrmend.core.memory import check_memory
from mrmend.correction import fixed_grid, outliers, verdict
from mrmend.networks.mend import noise
from mrmend.networks.mend.filters import box, pool
from mrmend.networks.mend.model import Mend
from mrmend.scans.volume import Volume
from mrmend.training import hardware
from mrmend.training.weights import SHIPPED, load_network, read_tensors

# The others change some good scans for the worse, and are repaired only when they are asked for.
DEFAULT_REPAIRS = ("spike", "noise", "ghosting")
# Shading, blur and contrast cannot be told from a good scan's own, so they are not reported either.
_REPORTED = (*DEFAULT_REPAIRS, "motion", "anisotropy")
_MAKE_NEGATIVES = {"spike", "ghosting", "noise", "motion"}
_BYTES_A_VOXEL = 50  # The most that any stage was measured to need.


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
        check_memory(_BYTES_A_VOXEL * ras.voxels.size)
        voxels = torch.from_numpy(contiguous(ras.voxels).astype(np.float32))
        aside = outliers.replace_hot_voxels(voxels)
        offset, scale = normalisation(voxels)
        volume = voxels.sub_(offset).div_(scale)
        if (air := outliers.wild_air(volume)) is not None:
            volume[air], aside = 0, air if aside is None else air | aside
        result, artifacts = self._repair(volume, ras)
        changed = result is not volume
        report = {"verdict": verdict.of(artifacts, changed), "changed": changed}
        report |= {"intensity_scale": scale, "artifacts": artifacts}
        if not changed:
            return scan, report
        repaired = result.mul_(scale).add_(offset).numpy()
        if aside is not None:
            np.copyto(repaired, ras.voxels, where=aside.numpy())
        return scan.from_ras(repaired), report

    def _repair(self, volume: torch.Tensor, ras: Volume) -> tuple[torch.Tensor, Record]:
        """The result, which is `volume` itself if nothing changed, and its `artifacts`."""
        names = {*_REPORTED, *self.repairs}
        if self.judge is self.network:
            result, done = self._survey(volume, ras, self.repairs)
            # An artifact that is left out shows best in the result, where no other hides it.
            found = done + self._survey(result, ras, names - set(self.repairs))[1]
            repaired = names = {finding["name"] for finding in done}
        else:
            result = fixed_grid.predict(self.network, self.about, volume, ras.spacing, self.device)
            found, repaired = self._survey(volume, ras, names)[1], names
        after = {f["name"]: f["severity"] for f in found if f["name"] not in repaired}
        if torch.equal(result, volume):
            return volume, verdict.compared(found, {f["name"]: f["severity"] for f in found}, set())
        result = _within_bounds(result, volume, repaired & {f["name"] for f in found})
        left = self._survey(result, ras, names - {"noise"})[1]
        after |= {finding["name"]: finding["severity"] for finding in left}
        if any(finding["name"] == "noise" for finding in found):
            after["noise"] = noise.measure(result, ras.spacing)[0]
        return result, verdict.compared(found, after, repaired)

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
    sample, lowest = outliers.sample(voxels), float(voxels.min())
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
