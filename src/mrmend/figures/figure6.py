"""Figure 6: corrupted scans, each model's absolute error on them, and the clean scans."""

from collections.abc import Iterable

import numpy as np

from mrmend.artifacts.settings import label
from mrmend.core.files import StrPath, read_manifests
from mrmend.evaluation.about import About
from mrmend.evaluation.examples import examples
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import WIDTH_INCHES, figure

_PANEL_INCHES = 1.15


def draw_figure6(volumes: Iterable[StrPath], about: About, output: StrPath) -> None:
    """From the manifests of the corrupted draws and of each model's reconstructions."""
    draws = read_manifests(volumes)
    rows, by_key = examples(draws), {(d["model"], d["scan"], d["draw"]): d for d in draws}
    columns = len(about.labels) + 2
    width = max(WIDTH_INCHES, _PANEL_INCHES * columns + 0.9)
    footer = (
        f"S = {rows[0]['resolution']}, first repeat. {ORIENTATION} A row's errors share one scale, "
        f"which ends at their 99.9th percentile; 1 is bright tissue. {about.text()}"
    )
    with figure(output, (width - 0.9) / columns * len(rows) + 0.3, footer, width) as canvas:
        grid = canvas.subplots(
            len(rows), columns, squeeze=False, gridspec_kw={"wspace": 0, "hspace": 0}
        )
        for panels, row in zip(grid, rows, strict=True):
            planes = axial_planes(row["head"], 9)
            clean = mosaic(row["clean"], planes, 3)
            outputs = (by_key[model, row["scan"], row["draw"]]["volume"] for model in about.labels)
            errors = np.abs(np.array([mosaic(path, planes, 3) for path in outputs]) - clean)
            finite = errors[np.isfinite(errors)]
            top = float(np.percentile(finite, 99.9)) if finite.any() else 1.0
            for axes, error in zip(panels[1:-1], errors, strict=True):
                image = show(axes, error, top, "magma")
                if not np.isfinite(error).all():
                    axes.text(0.5, 0.5, "not finite", ha="center", transform=axes.transAxes)
            show(panels[0], mosaic(row["volume"], planes, 3))
            show(panels[-1], clean)
            panels[0].set_ylabel(label(a["name"] for a in row["applied"]).replace("+", "\n+ "))
            bar = canvas.colorbar(image, cax=panels[-1].inset_axes((1.04, 0.06, 0.05, 0.88)))
            bar.set_label("|error|")
        for axes, title in zip(
            grid[0], ["Corrupted", *map(about.label, about.labels), "Clean"], strict=True
        ):
            axes.set_title(title)
