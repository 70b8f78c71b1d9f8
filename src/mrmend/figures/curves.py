"""Training loss and validation PSNR against time."""

from mrmend.core.files import StrPath
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import read_table
from mrmend.figures.style import colours, figure, legend, markers


def draw_curves(curves: StrPath, about: About, output: StrPath) -> None:
    """From `curves.tsv`."""
    points, palette, marks = read_table(curves), colours(about.labels), markers(about.labels)
    footer = (
        "One line a repeat. Validation is on fixed corrupted draws of the validation subjects. "
        "Losses of different objectives cannot be compared, so each is scaled to its own range. "
        f"{about.training_text()}"
    )
    with figure(output, 2.7 * len(about.resolutions), footer) as canvas:
        grid = canvas.subplots(len(about.resolutions), 2, squeeze=False)
        for (left, right), size in zip(grid, about.resolutions, strict=True):
            runs = points[points.resolution == size].groupby(["model", "repeat"], sort=False)
            for (model, repeat), run in runs:
                scored = run.dropna(subset="validation_psnr")
                name = about.label(model) if repeat == 0 else None
                span = (run.loss.max() - run.loss.min()) or 1.0
                smooth = ((run.loss - run.loss.min()) / span).rolling(5, 1, center=True).mean()
                left.plot(run.seconds / 60, smooth, color=palette[model], linewidth=0.8)
                look = {"color": palette[model], "marker": marks[model], "markersize": 3}
                right.plot(scored.seconds / 60, scored.validation_psnr, label=name, **look)
            left.set(xlabel="Minutes", ylabel="Training loss (scaled, running mean)")
            left.set_title(f"S = {size}")
            right.set(xlabel="Minutes", ylabel="Validation PSNR (dB)", title=f"S = {size}")
        legend(canvas, grid[0, 1])
