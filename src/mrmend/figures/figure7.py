"""Figure 7: the PSNR table on the left, and the distribution of Dice gains on the right."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from mrmend.core.files import StrPath
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.about import About
from mrmend.evaluation.measures import MEASURES, read_scores
from mrmend.evaluation.statistics import corrupted, note_on_masks, note_on_subjects, ranking
from mrmend.evaluation.summaries import SUBSETS, pooled
from mrmend.evaluation.tables import interval, mean_sd, number, read_table
from mrmend.figures.style import GREY, colours, figure

_WIDTH_INCHES = 9.45  # A journal's page, turned: 240 mm.
_ROW_INCHES = 0.25
_HEADER_ROWS = 1.6
_NAMES = 0.2  # The share of the table's width that the models' names take.
_FAILED: Any = {"ha": "center", "va": "center", "color": "#b3261e", "backgroundcolor": "white"}
_TICKS = {-1: "−1", -0.1: "−0.1", -0.01: "−0.01", 0: "0", 0.01: "0.01", 0.1: "0.1", 1: "1"}


def draw_figure7(
    metrics: StrPath, floor: StrPath, about: About, output: StrPath, measures: StrPath | None = None
) -> None:
    """From `metrics.tsv`, `bet_floor.tsv` and `measures.tsv`."""
    draws, floors = read_scores(metrics, measures), read_table(floor)
    ranks = ranking(draws, {"psnr": MEASURES["psnr"]})
    table = pooled(draws, "psnr").merge(ranks, "left", ["resolution", "model"], suffixes=("_", ""))
    models = [UNCORRECTED, *about.labels]
    notes = [
        "PSNR is capped at 60 dB. The ranking averages each subject's corrupted draws, and then "
        "the subjects; bold is its best. Dice gain and tissue-volume error are over corrupted "
        "draws: boxes span the quartiles, diamonds mark the mean, and a failed mask has Dice 0. "
        "The grey band is BET's noise floor, 1 − median Dice under 0.01% noise."
        + note_on_masks(draws, about.label)
        + note_on_subjects(draws),
        *(["In parentheses: SD of the mean between repeats."] if about.repeats > 1 else []),
        *(
            f"† {about.label(str(row.model))}, S = {row.resolution}: "
            f"{row.failed} outputs were not finite, and have no PSNR."
            for row in table[table.failed > 0].itertuples()
        ),
        *([_smoothing(draws)] if about.is_real else []),
        about.text(),
    ]
    height = len(about.resolutions) * (_ROW_INCHES * (len(models) + _HEADER_ROWS) + 0.7)
    with figure(output, height, " ".join(notes), _WIDTH_INCHES) as canvas:
        panels = canvas.subplots(len(about.resolutions), 2, squeeze=False, width_ratios=[2.5, 1])
        for (left, right), size in zip(panels, about.resolutions, strict=True):
            rows = table[table.resolution == size].set_index("model").loc[models]
            _table(left, rows, about)
            left.set_title(f"PSNR (dB), S = {size}", loc="left", weight="bold")
            band = 1 - floors[floors.resolution == size].dice_floor.median()
            _gains(right, corrupted(draws[draws.resolution == size]), models, band)
            right.set_title(f"Skull stripping, S = {size}", loc="left", weight="bold")
            for axes in (left, right):
                axes.set_ylim(len(models) - 0.5, -0.5 - _HEADER_ROWS)


def _smoothing(draws: pd.DataFrame) -> str:
    gain = draws.groupby("subject").smoothing_gain.mean().mean()
    return f"The best plain smoothing of each scan gains {number(gain, 2, signed=True)} dB."


def _table(axes: Axes, rows: pd.DataFrame, about: About) -> None:
    axes.set_axis_off()
    axes.set_xlim(0, 1)
    for place, model in enumerate(rows.index):
        name = about.label(model) + (" †" if rows.failed[model] else "")
        axes.text(0, place, name, va="center", size=7.5 * min(1, 19 / len(name)))
    columns = _columns(rows, about)
    widths = np.array([max(map(len, [*title.split("\n"), *cells])) + 2 for title, cells in columns])
    widths[-1] += 3  # It may be bold.
    middles = _NAMES + (1 - _NAMES) * (widths.cumsum() - widths / 2) / widths.sum()
    for (title, cells), x in zip(columns, middles, strict=True):
        axes.text(x, -0.5 - _HEADER_ROWS / 2, title, ha="center", va="center")
        for place, (text, rank) in enumerate(zip(cells, rows["rank"], strict=True)):
            weight = "bold" if rank == 1 and x == middles[-1] else "normal"
            axes.text(x, place, text, ha="center", va="center", weight=weight)
    for y, width in ((-0.5 - _HEADER_ROWS, 0.9), (-0.5, 0.5), (len(rows) - 0.5, 0.9)):
        axes.axhline(y, color="black", linewidth=width, clip_on=False)


def _columns(rows: pd.DataFrame, about: About) -> list[tuple[str, list[str]]]:
    """Each one's heading and cells. The last is the ranking's. Real pairs are all corrupted."""
    records, digits = rows.to_dict("records"), 1 + about.is_real
    columns = [
        (
            f"{title}, n = {int(rows.loc[UNCORRECTED, f'{subset}_n'])}\nmean ± SD",
            [mean_sd(row, subset, digits) for row in records],
        )
        for subset, title in SUBSETS.items()
        if subset == "corrupted" or not about.is_real
    ]
    medians = [number(row["corrupted_median"], digits) for row in records]
    estimates = [interval(row, "mean", digits) for row in records]
    spreads = [f" ({number(sd, 1)})" if pd.notna(sd) else "" for sd in rows.sd_between_repeats]
    ranked = [estimate + spread for estimate, spread in zip(estimates, spreads, strict=True)]
    return [*columns, ("Corrupted\nmedian", medians), ("Ranking's mean\n[95% CI]", ranked)]


def _gains(axes: Axes, draws: pd.DataFrame, models: list[str], band: float) -> None:
    palette, random = colours(models[1:]), np.random.default_rng(0)
    scored = draws.dropna(subset="dice_gain")
    if len(scored):
        sns.boxplot(
            scored, x="dice_gain", y="model", order=models, orient="h", color="black", fill=False,
            width=0.62, linewidth=0.7, showfliers=False, zorder=3, ax=axes,
        )  # fmt: skip
    beside = axes.get_yaxis_transform()
    axes.text(1.03, -0.5 - _HEADER_ROWS / 2, "Mean (BET\nfailures)", transform=beside, va="center")
    if "tissue_error" in draws:
        axes.text(1.47, -0.5 - _HEADER_ROWS / 2, "Tissue\nerror (%)", transform=beside, va="center")
    for place, model in enumerate(models):
        own = draws[draws.model == model]
        if "tissue_error" in own:
            error = number(own.tissue_error.mean(skipna=False), 1)
            axes.text(1.47, place, error, transform=beside, va="center")
        if len(own) and own.bet_failed.all():
            axes.text(0, place, "BET failed on every draw", **_FAILED)
            continue
        mean, jitter = own.dice_gain.mean(), random.uniform(-0.26, 0.26, len(own))
        dots: Any = {"color": palette[model], "alpha": 0.6, "linewidths": 0}
        axes.scatter(own.dice_gain, place + jitter, 5, rasterized=len(own) > 500, **dots)
        axes.plot(mean, place, "D", color="white", mec="black", markersize=3.5, zorder=4)
        text = f"{number(mean, 3, signed=True)} ({own.bet_failed.sum()})"
        axes.text(1.03, place, text, transform=beside, va="center")
    if len(scored):
        axes.fill_betweenx([-0.5, len(models)], -band, band, color=GREY, alpha=0.2, linewidth=0)
        axes.text(0, -0.6, f"floor ± {band:.3f}", ha="center", va="bottom", color=GREY, size=6.5)
    axes.plot([0, 0], [-0.5, len(models)], color=GREY, linewidth=0.5, zorder=0)
    axes.set_xscale("symlog", linthresh=0.01, linscale=0.9)
    axes.set_xticks(list(_TICKS), list(_TICKS.values()), size=6.5)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(-1.3, 1.3), yticks=[], xlabel="Dice gain (logarithmic beyond ±0.01)", ylabel="")
    axes.spines["left"].set_visible(False)
