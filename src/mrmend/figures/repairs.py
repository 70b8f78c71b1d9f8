"""What each model makes of each artifact, on the scan of the gallery."""

from collections.abc import Iterable

import numpy as np

from mrmend.core.files import StrPath, read_manifests
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.about import About
from mrmend.figures.gallery import clearest, score
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import WIDTH_INCHES, figure

_PANEL_INCHES = 1.05


def draw_repairs(volumes: Iterable[StrPath], about: About, output: StrPath) -> None:
    """From the manifests of the corrupted draws and of each model's reconstructions."""
    draws = read_manifests(volumes)
    rows, by_key = clearest(draws), {(d["model"], d["scan"], d["draw"]): d for d in draws}
    plane, titles = axial_planes(rows[0]["head"], 1), [*map(about.label, about.labels), "Clean"]
    width = max(WIDTH_INCHES, _PANEL_INCHES * (len(titles) + 1))
    footer = (
        f"S = {rows[0]['resolution']}, first repeat. {ORIENTATION} One test scan, chosen by its "
        f"artifacts and not by their repair. In each corner, the volume's PSNR. {about.text()}"
    )
    with figure(output, _PANEL_INCHES * len(rows) + 0.2, footer, width) as canvas:
        canvas.get_layout_engine().set(w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)  # type: ignore[union-attr, call-arg]
        grid = canvas.subplots(len(rows), len(titles) + 1)
        for panels, row in zip(grid, rows, strict=True):
            for axes, model in zip(panels, [UNCORRECTED, *about.labels], strict=False):
                draw = by_key[model, row["scan"], row["draw"]]
                show(axes, mosaic(draw["volume"], plane, 1))
                text = f"{psnr:.1f}" if np.isfinite(psnr := score(draw)) else "not finite"
                box = {"facecolor": "black", "linewidth": 0, "pad": 1}
                axes.text(0.03, 0.03, text, c="white", size=6, bbox=box, transform=axes.transAxes)
            show(panels[-1], mosaic(row["clean"], plane, 1))
            panels[0].set_ylabel(row["draw"])
        for axes, title in zip(grid[0], ["Artifact", *titles], strict=True):
            axes.set_title(title)
