"""Repair a user's own scan in memory, on its own grid and scale.

>>> repaired, report = repair_scan(read_scan("scan.nii.gz"), load_shipped())
"""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.filters import box, pool
from mrmend.core.geometry import Spacing, contiguous
from mrmend.mend.pipeline import Mend
from mrmend.networks.convolution import place
from mrmend.quality import MEASURES, outliers
from mrmend.runtime import devices
from mrmend.runtime.memory import check_memory
from mrmend.scans.intensity import native_range
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_network

SHIPPED = Path(__file__).with_name("mend.safetensors")
# The others change some good scans for the worse, and are repaired only when they are asked for.
DEFAULT_REPAIRS = ("spike", "noise", "ghosting")
# Shading, blur and contrast cannot be told from a good scan's own, so they are not reported either.
_REPORTED = (*DEFAULT_REPAIRS, "motion", "anisotropy")
_MAKE_NEGATIVES = {"spike", "ghosting", "noise", "motion"}
_BYTES_A_VOXEL = 50  # A head of 57 million voxels was measured to need 2.9 GB.


def load_shipped() -> Mend:
    """The Mend that comes with mrmend, ready to use."""
    return prepared(load_network(SHIPPED))


def prepared(mend: torch.nn.Module) -> Mend:
    """Move it to the best device, with its refiner in the precision that it was trained in."""
    assert isinstance(mend, Mend)
    place(mend, device := devices.best_device())
    mend.refiner.precision = devices.half_precision(device)
    return mend


def repair_scan(
    scan: Volume,
    mend: Mend,
    only: Collection[str] = DEFAULT_REPAIRS,
    instead: Callable[[Tensor, Spacing], Tensor] | None = None,
) -> tuple[Volume, Record]:
    """The repaired scan, or `scan` itself; and `changed`, `intensity_scale` and `artifacts`.

    Each artifact has its severity `before` and `after`, and its parameters. If another network
    repairs the RAS volume `[x, y, z]` `instead`, Mend only measures.
    """
    ras = scan.to_ras()
    check_memory(_BYTES_A_VOXEL * ras.voxels.size)
    voxels = torch.from_numpy(contiguous(ras.voxels).astype(np.float32))
    aside = outliers.replace_hot_voxels(voxels)
    offset, scale = native_range(voxels.numpy(), pool(voxels, [8] * 3).numpy())
    volume = voxels.sub_(offset).div_(scale)
    if (air := outliers.wild_air(volume)) is not None:
        volume[air], aside = 0, air if aside is None else air | aside
    result, artifacts = _repair(volume, ras.spacing, mend, set(only), instead)
    report = {"changed": result is not volume, "intensity_scale": scale, "artifacts": artifacts}
    if result is volume:
        return scan, report
    repaired = result.mul_(scale).add_(offset).numpy()
    if aside is not None:
        np.copyto(repaired, ras.voxels, where=aside.numpy())
    return scan.from_ras(repaired), report


def _repair(
    volume: Tensor,
    spacing: Spacing,
    mend: Mend,
    only: set[str],
    instead: Callable[[Tensor, Spacing], Tensor] | None,
) -> tuple[Tensor, Record]:
    def findings(image: Tensor, names: set[str]) -> dict[str, Record]:
        return {f["name"]: f for f in mend.repair(image, spacing, names, native=True)[1]}

    if instead:
        result, tried = instead(volume, spacing), {*_REPORTED, *only}
        found = findings(volume, tried)
    else:
        result, done = mend.repair(volume, spacing, only, native=True)
        found, tried = {f["name"]: f for f in done}, {f["name"] for f in done}
        # An artifact that is left out shows best in the result, where no other hides it.
        found |= findings(result, set(_REPORTED) - only)
    if torch.equal(result, volume):
        return volume, {name: _entry(f, f["severity"], False) for name, f in found.items()}
    result = _within_bounds(result, volume, tried & set(found))
    after = {name: f["severity"] for name, f in found.items() if name not in tried}
    after |= {name: f["severity"] for name, f in findings(result, tried - set(MEASURES)).items()}
    after |= {name: MEASURES[name](result, spacing) for name in found if name in MEASURES}
    return result, {
        name: _entry(found.get(name, {"severity": 0.0}), after.get(name, 0.0), name in tried)
        for name in found | after
    }


def _entry(finding: Record, after: float, repaired: bool) -> Record:
    parameters = {k: v for k, v in finding.items() if k not in ("name", "severity", "remaining")}
    return {"before": finding["severity"], "after": after, "repaired": repaired} | parameters


def _within_bounds(result: Tensor, volume: Tensor, repaired: set[str]) -> Tensor:
    """No voxel turns negative, and regions that were masked out, such as a face, stay empty."""
    floor = volume.clamp(max=0) * (not repaired & _MAKE_NEGATIVES)
    result = torch.maximum(result, floor)
    empty = volume == 0
    if "anisotropy" not in repaired and empty.any():  # Thick slices zero the outermost planes.
        result.masked_fill_(empty & (box(empty.float()) > 0.3), 0)
    return result
