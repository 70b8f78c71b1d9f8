"""The brain masks behind the Dice scores, on which a wrong one stands out."""

from collections.abc import Iterable

from mrmend.core.files import StrPath, read_manifests
from mrmend.core.metrics import dice
from mrmend.evaluation.about import About
from mrmend.evaluation.examples import mask_examples
from mrmend.figures.slices import ORIENTATION, axial_planes, mosaic, show
from mrmend.figures.style import WIDTH_INCHES, figure
from mrmend.scans.io import read_volume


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
