"""Contact sheets, on which a wrong scan or a wrong mask stands out."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from mrmend.core.files import Record, StrPath, read_manifests
from mrmend.core.head import faceless_cuts
from mrmend.core.quality import dice
from mrmend.evaluation.about import About
from mrmend.evaluation.examples import mask_examples
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import WIDTH_INCHES, figure, pages
from mrmend.scans.io import read_volume

_COLUMNS, _ROWS = 5, 15
_THUMBNAIL = 128


def draw_contact_sheet(conformed: Iterable[StrPath], about: About, output: StrPath) -> None:
    """Three planes of every scan, 75 scans a page. The PNG is the first page."""
    scans = sorted(read_manifests(conformed), key=lambda scan: (scan["subject"], scan["scan"]))
    per_page = _COLUMNS * _ROWS
    count = math.ceil(len(scans) / per_page)
    with pages(output) as book:
        for page in range(count):
            shown = scans[page * per_page : (page + 1) * per_page]
            rows = math.ceil(len(shown) / _COLUMNS)
            footer = (
                f"Page {page + 1} of {count}. Conformed scans, in two axial planes and a coronal. "
            )
            footer += f"{about.cohort_text()}"
            with figure(output, 0.68 * rows + 0.1, footer, book=book) as canvas:
                axes = canvas.add_subplot(xlim=(0, _COLUMNS), ylim=(rows, 0))
                axes.set_axis_off()
                for index, scan in enumerate(shown):
                    _thumbnail(axes, scan, *divmod(index, _COLUMNS))


def _thumbnail(axes: Axes, scan: Record, row: int, column: int) -> None:
    voxels = read_volume(scan["clean"]).voxels
    head, step = read_volume(scan["head"]), max(1, len(voxels) // _THUMBNAIL)
    cuts = (
        voxels.take(plane, axis) for axis, plane in faceless_cuts(head.voxels > 0, head.spacing)
    )
    picture = np.hstack([np.rot90(cut[::step, ::step]) for cut in cuts]).clip(0, 1)
    extent = (column + 0.01, column + 0.99, row + 0.97, row + 0.29)
    axes.imshow(
        (255 * picture).astype(np.uint8),
        "gray",
        vmin=0,
        vmax=255,
        extent=extent,
        aspect="auto",
        interpolation="none",
    )
    name = f"{scan['subject'][-24:]} · {scan['split']}\n{scan['scan'][-36:]}"
    axes.text(column + 0.01, row + 0.28, name, size=4.8, va="bottom")


def draw_masks(stripped: Iterable[StrPath], about: About, output: StrPath) -> None:
    """The masks behind the Dice scores, on the draws of Figure 6."""
    draws = read_manifests(stripped)
    rows = mask_examples(draws)
    by_key = {(draw["model"], draw["scan"], draw["draw"]): draw for draw in draws}
    models = [rows[0]["model"], *about.labels]
    width = max(WIDTH_INCHES, 1.3 * len(models))
    footer = (
        f"S = {rows[0]['resolution']}, first repeat. {ORIENTATION} Blue: the clean scan's mask. "
        f"Orange: the mask of the volume shown. {about.text()}"
    )
    with figure(output, (width / len(models) / 2 + 0.2) * len(rows) + 0.3, footer, width) as canvas:
        grid = canvas.subplots(len(rows), len(models), squeeze=False)
        for panels, row in zip(grid, rows, strict=True):
            planes = axial_planes(row["head"], 4)[[0, 2]]
            for axes, model in zip(panels, models, strict=True):
                draw = by_key[model, row["scan"], row["draw"]]
                show(axes, mosaic(draw["volume"], planes, 2))
                for key, colour in (("clean_mask", "#56b4e9"), ("mask", "#e69f00")):
                    if (outline := mosaic(draw[key], planes, 2)).any():
                        axes.contour(outline, [0.5], colors=colour, linewidths=0.6)
                reference, mask = (read_volume(draw[k]).voxels > 0 for k in ("clean_mask", "mask"))
                text = f"Dice {dice(reference, mask):.3f}" if mask.any() else "BET failed"
                axes.set_xlabel(text, labelpad=1)
        for axes, model in zip(grid[0], models, strict=True):
            axes.set_title(about.label(model))
