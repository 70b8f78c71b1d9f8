"""What a volume shows, judged by its voxels and never by its name."""

import math

import numpy as np
from scipy import ndimage

from mrmend.core.errors import NotAScanError
from mrmend.core.head import coarse_head_mask
from mrmend.scans.volume import Volume

# The limits lie between what FastSurfer's masks and label maps give at 1 to 4 mm, and what 166 real
# scans give, 16 of them not IXI's. Those of CT follow from the Hounsfield scale.
_FEWEST_LEVELS = 25  # Distinct values. An 8-bit scan has about 200.
_FLAT = 0.7  # The share of voxels that equal their neighbour. A flattened 8-bit scan has 0.1.
_COARSE_LABELS = (150, 0.35)  # Up to this many values, this share is enough.
_PLATEAU = 0.3  # The share of a probability map's voxels that are within 5% of its highest.
_WATER = 0.55  # The share of a head's CT that is within 12% of water, counted from air.
_LARGEST_BRAIN_ML = 2300  # Above any brain, and below any whole head.
_SKULL_MM, _DARK_SKULL = (4, 14), 0.12  # Depths under the scalp, and the share that is dark there.
_SAMPLES = 2**15  # The voxels that are looked at.


def check_is_mri(scan: Volume, modality: object = None) -> None:
    """Raise `NotAScanError` for a mask, a label map, a probability map or a CT.

    `modality` is what a sidecar or a DICOM header says.
    """
    if modality and str(modality).upper() not in ("MR", "MRI"):
        raise NotAScanError(f"it is not an MRI: its modality is {str(modality)[:8]}")
    step = max(1, round((scan.voxels.size / _SAMPLES) ** (1 / 3)))
    sample = scan.voxels[::step, ::step, ::step].ravel()
    levels = len(np.unique(sample))
    levels = levels if levels > _FEWEST_LEVELS else len(np.unique(scan.voxels))
    if levels <= 2:
        raise NotAScanError("it is a mask, not a scan: it has two values")
    if _is_ct(sample):
        raise NotAScanError("it is a CT, not an MRI: its values are those of air, water and bone")
    flat = _flatness(scan.voxels, step)
    if (
        levels < _FEWEST_LEVELS
        or flat > _FLAT
        or (levels <= _COARSE_LABELS[0] and flat > _COARSE_LABELS[1])
    ):
        raise NotAScanError("it is a label map or a mask, not a scan: its regions are flat")
    low, high = np.percentile(sample, [0.1, 99.9])
    heights = (sample - low) / ((high - low) or np.inf)
    if np.count_nonzero(heights > 0.95) > _PLATEAU * np.count_nonzero(heights > 0.1):
        raise NotAScanError("it is a probability map or a soft mask, not a scan")


def _flatness(voxels: np.ndarray, step: int) -> float:
    """The share of voxels above the mean that equal their neighbour, on the axis where it is least.

    Neighbours are taken one and two voxels away, since a scan may be enlarged by repeating voxels.
    """
    mean, shares = voxels[::step, ::step, ::step].mean(), []
    for axis in range(3):
        lines = np.moveaxis(voxels, axis, 0)[:, ::step, ::step]
        bright = lines[1:-1] > mean
        pairs = (lines[1:-1] == lines[2:]) & bright
        shares += [pairs[k::2].sum() / max(1, bright[k::2].sum()) for k in (0, 1)]
    return float(min(shares))


def _is_ct(sample: np.ndarray) -> bool:
    """Soft tissue is nearly all like water. Air is at -1000, or else bone shows that it is a CT."""
    scanned = sample[sample > -1500]  # Scanners pad the corners with lower values.
    if not scanned.size:
        return False
    air, top = np.percentile(scanned, [5, 90])
    head = scanned[scanned > (air + top) / 2] - air
    if not head.size:
        return False
    water = np.median(head)
    hounsfield = -1100 < air < -900 or np.mean(head > 1.4 * water) > 0.08
    return bool(
        900 < water < 1200 and hounsfield and np.mean(abs(head / water - 1) < 0.12) > _WATER
    )


def is_skull_stripped(scan: Volume) -> bool:
    """Whether it shows a brain alone: a small object on a blank background, with no dark skull."""
    head, steps = coarse_head_mask(scan.voxels, scan.spacing)
    voxels, spacing = scan.voxels[:: steps[0], :: steps[1], :: steps[2]], steps * scan.spacing
    if head.all() or np.count_nonzero(head) * math.prod(spacing) > 1000 * _LARGEST_BRAIN_ML:
        return False
    background = np.median(voxels[~head])
    if np.mean(voxels[~head] == background) < 0.9:
        return False
    depth = ndimage.distance_transform_edt(head, spacing)
    shell, core = (depth > _SKULL_MM[0]) & (depth <= _SKULL_MM[1]), depth > _SKULL_MM[1]
    if not (shell.any() and core.any()):
        return False
    dark = voxels[shell] - background < 0.3 * np.median(voxels[core] - background)
    return bool(dark.mean() < _DARK_SKULL)
