"""Figure 6: corrupted scans, each model's absolute error on them, and the clean scans."""

from collections.abc import Iterable

import numpy as np
from matplotlib.patches import Rectangle

from mrmend.artifacts.settings import label
from mrmend.core.files import StrPath, read_manifests
from mrmend.evaluation.about import About
from mrmend.evaluation.examples import examples
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import WIDTH_INCHES, figure
from mrmend.scans.io import read_volume

_PANEL_INCHES = 1.15
_ZOOM_MM = (48, 96)  # The inset's height and width. It reaches from the midline past the scalp.
_FRAME = "#56b4e9"


def draw_figure6(volumes: Iterable[StrPath], about: About, output: StrPath) -> None:
    """From the manifests of the corrupted draws and of each model's reconstructions."""
    draws = read_manifests(volumes)
    rows, by_key = examples(draws), {(d["model"], d["scan"], d["draw"]): d for d in draws}
    titles = ["Artifacts", *map(about.label, about.labels), "High fidelity"]
    width = max(WIDTH_INCHES, _PANEL_INCHES * len(titles) + 0.9)
    footer = (
        f"S = {rows[0]['resolution']}, first repeat. {ORIENTATION} A model's panel is its absolute "
        "error. A row's errors share one scale, which ends at their 99.9th percentile; 1 is bright "
        f"tissue. Each inset shows the framed part of the image itself. {about.text()}"
    )
    height = 1.5 * (width - 0.9) / len(titles) * len(rows) + 0.3
    with figure(output, height, footer, width) as canvas:
        canvas.get_layout_engine().set(w_pad=0.01, h_pad=0.015, wspace=0, hspace=0)  # type: ignore[union-attr, call-arg]
        grid = canvas.subplots(2 * len(rows), len(titles), height_ratios=[2, 1] * len(rows))
        for panels, insets, row in zip(grid[::2], grid[1::2], rows, strict=True):
            planes = axial_planes(row["head"], 9)
            outputs = (by_key[model, row["scan"], row["draw"]]["volume"] for model in about.labels)
            images = [mosaic(path, planes, 3) for path in (row["volume"], *outputs, row["clean"])]
            errors = np.abs(np.array(images[1:-1]) - images[-1])
            finite = errors[np.isfinite(errors)]
            top = float(np.percentile(finite, 99.9)) if finite.any() else 1.0
            for axes, error in zip(panels[1:-1], errors, strict=True):
                shown = show(axes, error, top, "magma")
                if not np.isfinite(error).all():
                    axes.text(0.5, 0.5, "not finite", ha="center", transform=axes.transAxes)
            show(panels[0], images[0])
            show(panels[-1], images[-1])
            _zoom(panels, insets, images, row["head"], planes)
            panels[0].set_ylabel(label(a["name"] for a in row["applied"]).replace("+", "\n+ "))
            bar = canvas.colorbar(shown, cax=panels[-1].inset_axes((1.04, 0.06, 0.05, 0.88)))
            bar.set_label("|error|")
        for axes, title in zip(grid[0], titles, strict=True):
            axes.set_title(title)


def _zoom(
    panels: np.ndarray, insets: np.ndarray, images: list[np.ndarray], head: str, planes: np.ndarray
) -> None:
    """On the middle slice, whose head's centre is the inset's left edge."""
    mask = mosaic(head, planes[4:5], 1)
    inside = np.argwhere(mask if mask.any() else np.ones_like(mask))
    sides = np.round(np.divide(_ZOOM_MM, read_volume(head).spacing[1::-1])).astype(int)
    top, left = inside.mean(0).astype(int) + mask.shape - [sides[0] // 2, 0]
    part = np.s_[top : top + sides[0], left : left + sides[1]]
    bright = float(np.percentile(images[-1][part], 99)) or 1.0
    for panel, inset, image in zip(panels, insets, images, strict=True):
        corner = (left - 0.5, top - 0.5)
        panel.add_patch(Rectangle(corner, sides[1], sides[0], fill=False, color=_FRAME, lw=0.5))
        show(inset, image[part], bright)
        inset.spines[:].set(visible=True, color=_FRAME)
