"""The artifacts, each alone on one test scan."""

import math
from collections.abc import Iterable

import numpy as np

from mrmend.artifacts import NAMES
from mrmend.core.files import Record, StrPath, read_manifests
from mrmend.core.metrics import mean_squared_error, psnr
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.about import About
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import figure
from mrmend.scans.io import read_volume

_CANDIDATES = 8


def draw_gallery(test_sets: Iterable[StrPath], about: About, output: StrPath) -> None:
    """From the manifests of the corrupted draws."""
    shown = clearest(read_manifests(test_sets))
    first = shown[0]
    plane = axial_planes(first["head"], 1)
    clean = mosaic(first["clean"], plane, 1)
    footer = (
        f"S = {first['resolution']}. {ORIENTATION} Below each: its absolute "
        f"difference from the clean scan, on a scale of its own. {about.text()}"
    )
    rows = 2 * math.ceil(len(shown) / 4)
    with figure(output, 1.575 * rows, footer) as canvas:
        grid = canvas.subplots(rows, 5)
        for axes in grid.flat:
            axes.set_axis_off()
        show(grid[0, 0], clean)
        grid[0, 0].set_title("clean")
        for index, draw in enumerate(shown):
            above, below = grid[2 * (index // 4) : 2 * (index // 4) + 2, 1 + index % 4]
            picture = mosaic(draw["volume"], plane, 1)
            error = np.abs(picture - clean)
            show(above, picture)
            show(below, error, max(float(error.max()), 1e-6), "magma")
            above.set_title(f"{draw['draw']}, {score(draw):.1f} dB")
            below.set_xlabel(f"0 to {error.max():.2g}", labelpad=1)


def clearest(draws: list[Record]) -> list[Record]:
    """One scan under each artifact alone: of the first few, that whose faintest is strongest."""
    singles = [draw for draw in draws if draw["alone"] and draw["model"] == UNCORRECTED]
    candidates = sorted({draw["scan"] for draw in singles})[:_CANDIDATES]
    scores = {(d["scan"], d["draw"]): score(d) for d in singles if d["scan"] in candidates}
    chosen = min(candidates, key=lambda scan: max(scores[scan, name] for name in NAMES))
    return [draw for draw in singles if draw["scan"] == chosen]


def score(draw: Record) -> float:
    """The PSNR of a draw's volume."""
    return psnr(mean_squared_error(*[read_volume(draw[key]).voxels for key in ("volume", "clean")]))
