"""Cut axial slices from conformed volumes, and show them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from mrmend.core.files import StrPath
from mrmend.scans.io import read_volume

ORIENTATION = "Axial slices, with the subject's left on the left."


def axial_planes(head: StrPath, count: int) -> np.ndarray:
    """Evenly spaced planes through the brain, 25 to 115 mm below the top of the head."""
    mask = read_volume(head)
    top = np.flatnonzero(mask.voxels.any(axis=(0, 1)))[-1]
    depths = np.linspace(115, 25, count) if count > 1 else np.array([75.0])
    return np.maximum(0, top - np.round(depths / mask.spacing[2]).astype(int))


def mosaic(path: StrPath, planes: np.ndarray, columns: int) -> np.ndarray:
    """The planes as one picture, in reading order, with the nose up."""
    tiles = np.rot90(read_volume(path).voxels[:, :, planes]).transpose(2, 0, 1)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(planes) // columns)])


def show(axes: Axes, picture: np.ndarray, top: float = 1.0, colours: str = "gray") -> AxesImage:
    """Draw a picture `[rows, columns]` with no axes, on a scale from 0 to `top`."""
    axes.set_axis_on()
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return axes.imshow(picture, colours, vmin=0, vmax=top, interpolation="none")
