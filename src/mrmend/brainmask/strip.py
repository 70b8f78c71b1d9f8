"""One way into both engines: standard orientation, no neck, and a check of what comes back."""

import math

import numpy as np
from nibabel import affines

from mrmend.brainmask import builtin, fsl
from mrmend.core.errors import UnusableScanError, unknown_choice
from mrmend.core.head import coarse_head_mask, lowest_plane
from mrmend.scans.volume import Volume

ENGINES = ("builtin", "fsl")
CROP_MM = 170  # The height of head that FSL's `robustfov` keeps by default.
SMALLEST_ML, LARGEST_BRAIN_ML = 200, 2600  # Set by hand, well beyond any adult brain.


def neck_plane(ras: Volume) -> int:
    """The lowest axial plane to keep: 170 mm below the top of the head."""
    head, steps = coarse_head_mask(ras.voxels, ras.spacing)
    return lowest_plane(head, ras.spacing[2] * steps[2], CROP_MM) * int(steps[2])


def strip(
    scan: Volume,
    engine: str = "builtin",
    lowest: int | None = None,
    largest_ml: float = LARGEST_BRAIN_ML,
) -> Volume:
    """The brain mask on the scan's own grid.

    Planes below `lowest`, counted in RAS order, are left out; by default, those of the neck.
    Raises `UnusableScanError` if BET fails, or if its mask cannot be a brain.
    """
    if engine not in ENGINES:
        raise unknown_choice("engine", engine, ENGINES)
    ras = scan.to_ras()
    if not np.isfinite(ras.voxels).all():
        raise UnusableScanError("the volume is not finite")
    lowest = neck_plane(ras) if lowest is None else lowest
    head = Volume(
        ras.voxels[:, :, lowest:], ras.affine @ affines.from_matvec(np.eye(3), [0, 0, lowest])
    )
    if head.voxels.min() == head.voxels.max():
        raise UnusableScanError("the volume is blank")
    mask = np.zeros(ras.voxels.shape, bool)
    mask[:, :, lowest:] = (
        fsl.brain_mask(head, builtin.FRACTION) if engine == "fsl" else builtin.brain_mask(head)
    )
    result = scan.from_ras(mask)
    if not SMALLEST_ML <= millilitres(result) <= largest_ml:
        raise UnusableScanError(
            f"BET's mask of {millilitres(result):.0f} ml is not a plausible brain "
            f"({SMALLEST_ML} to {largest_ml} ml)"
        )
    return result


def millilitres(mask: Volume) -> float:
    """The volume of a mask."""
    return int(np.count_nonzero(mask.voxels)) * math.prod(mask.spacing) / 1000
