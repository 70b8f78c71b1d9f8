"""A contact sheet, on which a wrong scan stands out."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from mrmend.core.files import Record, StrPath, read_manifests
from mrmend.core.head import faceless_cuts
from mrmend.evaluation.about import About
from mrmend.figures.style import figure, pages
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
    pixels = (255 * picture).astype(np.uint8)
    axes.imshow(
        pixels, "gray", vmin=0, vmax=255, extent=extent, aspect="auto", interpolation="none"
    )
    name = f"{scan['subject'][-24:]} · {scan['split']}\n{scan['scan'][-36:]}"
    axes.text(column + 0.01, row + 0.28, name, size=4.8, va="bottom")
