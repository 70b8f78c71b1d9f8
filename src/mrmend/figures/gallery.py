"""The eight artifacts, each alone on one test scan."""

from collections.abc import Iterable

import numpy as np

from mrmend.core.files import StrPath, read_manifests
from mrmend.core.quality import mean_squared_error, psnr
from mrmend.evaluation.about import About
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import figure
from mrmend.scans.io import read_volume


def draw_gallery(test_sets: Iterable[StrPath], about: About, output: StrPath) -> None:
    singles = [draw for draw in read_manifests(test_sets) if draw["alone"]]
    first = min(singles, key=lambda draw: draw["scan"])
    plane, reference = axial_planes(first["head"], 1), read_volume(first["clean"]).voxels
    clean = mosaic(first["clean"], plane, 1)
    footer = (
        f"S = {first['resolution']}, corrupted by TorchIO. {ORIENTATION} Below each: its absolute "
        f"difference from the clean scan, on a scale of its own. {about.text()}"
    )
    with figure(output, 6.3, footer) as canvas:
        grid = canvas.subplots(4, 5)
        for axes in grid[:, 0]:
            axes.set_axis_off()
        show(grid[0, 0], clean)
        grid[0, 0].set_title("clean")
        for index, draw in enumerate(d for d in singles if d["scan"] == first["scan"]):
            above, below = grid[2 * (index // 4) : 2 * (index // 4) + 2, 1 + index % 4]
            picture = mosaic(draw["volume"], plane, 1)
            error = np.abs(picture - clean)
            show(above, picture)
            show(below, error, max(float(error.max()), 1e-6), "magma")
            score = psnr(mean_squared_error(read_volume(draw["volume"]).voxels, reference))
            above.set_title(f"{draw['draw']}, {score:.1f} dB")
            below.set_xlabel(f"0 to {error.max():.2g}", labelpad=1)
