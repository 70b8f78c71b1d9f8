"""One picture a scan: before, after and what was removed, in three planes that show no face."""

import io

import numpy as np
from PIL import Image

from mrmend.core.head import faceless_cuts, head_mask
from mrmend.scans.volume import Volume

PANEL = 256  # In pixels.
REMOVED_RANGE = 0.25  # The share of bright tissue that shows as white or black.
_ROUGH_MM = 6.0  # The voxel size at which the head is found.


def draw(before: Volume, after: Volume, scale: float) -> bytes:
    """A JPEG with a row for each plane. Before and after share one grey scale."""
    before, after = before.to_ras(), after.to_ras()
    spacing, shape = np.array(after.spacing), np.array(after.voxels.shape)
    steps = np.maximum(1, np.round(_ROUGH_MM / spacing)).astype(int)
    rough = np.array(after.voxels[:: steps[0], :: steps[1], :: steps[2]])
    cuts = faceless_cuts(head_mask(rough, tuple(steps * spacing)), tuple(steps * spacing))
    black = float(np.percentile(rough, 2))
    sheet = Image.new("L", (3 * PANEL, 3 * PANEL))
    for row, (axis, plane_number) in enumerate(cuts):
        index = (slice(None),) * axis + (plane_number * int(steps[axis]),)
        old, new = ((volume.voxels[index] - black) / scale for volume in (before, after))
        extent = np.delete(shape * spacing, axis) * PANEL / (shape * spacing).max()
        width, height = np.maximum(1, extent.round()).astype(int).tolist()
        for column, plane in enumerate((old, new, 0.5 + (old - new) / (2 * REMOVED_RANGE))):
            panel = Image.fromarray(np.rot90(255 * plane.clip(0, 1)).astype(np.uint8))
            corner = (column * PANEL + (PANEL - width) // 2, row * PANEL + (PANEL - height) // 2)
            sheet.paste(panel.resize((width, height), Image.Resampling.BICUBIC), corner)
    content = io.BytesIO()
    sheet.save(content, "JPEG", quality=85)
    return content.getvalue()
