"""Quality against parameters, time and memory."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from mrmend.core.files import StrPath
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import read_table
from mrmend.figures.style import GREY, colours, figure, legend, markers

_COSTS = {
    "parameters": "Parameters",
    "pace": "Training seconds a sample",
    "peak_memory_mb": "Peak memory (MB)",
}


def draw_costs(training: StrPath, ranking: StrPath, about: About, output: StrPath) -> None:
    """From the tables `training.tsv` and `ranking.tsv`."""
    runs, ranks = read_table(training), read_table(ranking)
    costs = (
        runs.assign(pace=runs.seconds / runs.samples)
        .groupby(["resolution", "model"])[list(_COSTS)]
        .mean()
    )
    scores = ranks[ranks.measure == "psnr"].set_index(["resolution", "model"])
    footer = f"Mean over subjects on corrupted draws, with 95% bootstrap intervals. {about.text()}"
    with figure(output, 2.5 * len(about.resolutions), footer) as canvas:
        grid = canvas.subplots(len(about.resolutions), len(_COSTS), squeeze=False, sharey="row")
        for panels, size in zip(grid, about.resolutions, strict=True):
            for axes, (cost, title) in zip(panels, _COSTS.items(), strict=True):
                if size in scores.index.unique("resolution"):
                    _scatter(axes, costs.loc[size, cost], scores.loc[size], about)
                axes.set_xlabel(title)
            panels[0].set_ylabel(f"PSNR (dB), S = {size}")
        legend(canvas, grid[0, 0])


def _scatter(axes: Axes, costs: pd.Series, scores: pd.DataFrame, about: About) -> None:
    palette, marks = colours(about.labels), markers(about.labels)
    baseline = scores.loc[UNCORRECTED, "mean"]
    axes.axhline(baseline, color=GREY, linestyle="--", linewidth=0.8, label="Uncorrected")
    for model in about.networks:
        score, colour, name = scores.loc[model], palette[model], about.label(model)
        axes.vlines(costs[model], score.ci_low, score.ci_high, color=colour, linewidth=0.7)
        axes.plot(costs[model], score["mean"], marks[model], color=colour, ms=4.5, label=name)
    if costs.max() < 4 * costs.min():  # Too narrow a range for a logarithmic axis to have ticks.
        axes.locator_params("x", nbins=3)
        return
    axes.set_xscale("log")
    axes.set_xlim(costs.min() / 1.8, costs.max() * 1.8)
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1, 3) if costs.max() < 100 * costs.min() else (1,))
    )
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if costs.min() > 1e4 else "{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
