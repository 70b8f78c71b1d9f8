"""The k-space experiment: reconstructions and error maps for each contrast, then scores."""

from collections.abc import Iterable
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mrmend.core.files import StrPath, read_manifests
from mrmend.evaluation import kspace_tables
from mrmend.figures.slices import show
from mrmend.figures.style import WIDTH_INCHES, figure, pages
from mrmend.kspace import label

_ERROR_TOP = 0.1
_ROW_INCHES = 0.17


def draw_kspace(manifests: Iterable[StrPath], about: str, output: StrPath) -> None:
    """From the experiment's manifests: a page for each contrast, and one of scores."""
    scores = pd.DataFrame(read_manifests(manifests))
    with pages(output) as book:
        for contrast, rows in scores.groupby("contrast"):
            first = rows[(rows.subject == rows.subject.iloc[0]) & (rows.slice == 0)]
            shape = _images(first.path.iloc[0])[0].shape
            panel = (WIDTH_INCHES - 0.8) / (first.method.nunique() + 1) * shape[0] / shape[1]
            height = first.acceleration.nunique() * (2 * panel + 0.45) + 0.4
            footer = f"The first subject's first slice, with its PSNR and absolute error. {about}"
            with figure(output, height, footer, book=book) as canvas:
                canvas.suptitle(f"{contrast}-weighted", weight="bold")
                _reconstructions(canvas, first)
        values = kspace_tables.summary(scores)
        footer = f"{kspace_tables.caption(values)} {about}"
        with figure(output, _ROW_INCHES * (len(values) + 2), footer, book=book) as canvas:
            _table(canvas, kspace_tables.shown(values))


def _images(path: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as stored:
        return stored["images"][0], stored["clean"][0]


def _reconstructions(canvas: Figure, rows: pd.DataFrame) -> None:
    groups = rows.groupby("acceleration")
    grid = canvas.subplots(2 * len(groups), rows.method.nunique() + 1, squeeze=False)
    for (acceleration, own), pictures, errors in zip(groups, grid[::2], grid[1::2], strict=True):
        for row, above, below in zip(own.itertuples(), pictures[1:], errors[1:], strict=True):
            image, clean = _images(str(row.path))
            show(above, image)
            above.set_title(f"{fill(label(str(row.method)), 16)}\n{row.psnr:.1f} dB", size=6.5)
            shown = show(below, np.abs(image - clean), _ERROR_TOP, "magma")
        show(pictures[0], clean)
        pictures[0].set_title("Reference", size=6.5)
        pictures[0].set_ylabel(f"R = {acceleration}", weight="bold")
        errors[0].set_axis_off()
    canvas.colorbar(shown, ax=grid, shrink=0.4, pad=0.01, extend="max", label="Absolute error")


def _table(canvas: Figure, cells: pd.DataFrame) -> None:
    axes = canvas.subplots()
    axes.set_axis_off()
    rows = [list(cells.columns), *cells.astype(str).to_numpy().tolist()]
    widths = np.array(
        [max(len(row[column]) for row in rows) + 2.5 for column in range(len(rows[0]))]
    )
    axes.set(xlim=(0, widths.sum()), ylim=(len(rows) - 0.5, -0.5))
    for place, row in enumerate(rows):
        for left, text in zip(widths.cumsum() - widths, row, strict=True):
            axes.text(left, place, text, va="center", size=7, weight="normal" if place else "bold")
        if place == 0 or row[:2] != rows[place - 1][:2]:
            axes.axhline(place - 0.5, color="black", linewidth=0.5)
