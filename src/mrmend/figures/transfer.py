"""How each model's gain carries from one test set to the next."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from mrmend.core.files import Record, StrPath
from mrmend.evaluation import transfer
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import number
from mrmend.figures.style import GREY, colours, figure, legend, markers

_TICKS = np.array([-20, -10, -5, -2, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20])
_SPREAD = 0.36  # The share of a test set's width over which its models are set apart.


def draw_transfer(
    measures: Iterable[StrPath], sets: list[Record], about: About, output: StrPath, table: StrPath
) -> None:
    """From each test set's `measures.tsv`. Also writes the `table` of what it shows."""
    gains = transfer.gains(measures, sets)
    transfer.write_transfer(gains, sets, about, table)
    names = [each["name"] or transfer.OWN for each in sets]
    footer = transfer.caption(gains, sets, about)
    with figure(output, 3.2 * len(about.resolutions), footer) as canvas:
        panels = canvas.subplots(len(about.resolutions), squeeze=False)[:, 0]
        for axes, size in zip(panels, about.resolutions, strict=True):
            _panel(axes, gains[gains.resolution == size], names, about)
            axes.set_title(f"Gain on each test set, S = {size}", loc="left", weight="bold")
        if len(gains):
            legend(canvas, panels[0])


def _panel(axes: Axes, gains: pd.DataFrame, names: list[str], about: About) -> None:
    palette = colours(about.labels) | {transfer.SMOOTHING: GREY}
    shapes, models = markers(about.labels) | {transfer.SMOOTHING: "x"}, gains.model.unique()
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    axes.set_yticks(_TICKS, [number(tick, int(tick % 1 > 0)) for tick in _TICKS])
    axes.yaxis.set_minor_locator(NullLocator())
    for index, model in enumerate(models):
        own = gains[gains.model == model]
        x = own.test_set.map(names.index) + _SPREAD * ((index + 0.5) / len(models) - 0.5)
        look: Any = {"color": palette[model], "label": transfer.label(model, about)}
        axes.plot(x, own.gain, marker=shapes[model], markersize=4, linewidth=0.6, **look)
        axes.vlines(x, own.ci_low, own.ci_high, color=palette[model], linewidth=1.1)
        for place, gain in zip(x[own.seen > 0], own.gain[own.seen > 0], strict=True):
            axes.annotate("*", (place, gain), (3, 1), textcoords="offset points", size=9)
    axes.axhline(0, color="black", linewidth=0.6)
    ends = np.nan_to_num(gains[["gain", "ci_low", "ci_high"]].to_numpy(float))
    axes.set_ylim(1.3 * ends.min(initial=-0.4), 1.3 * ends.max(initial=0.8))
    axes.set_xticks(range(len(names)), names)
    axes.set(xlim=(-0.4, len(names) - 0.6), ylabel="Gain (dB; logarithmic beyond ±1)")
    axes.grid(axis="y", color="#e4e4e4", linewidth=0.5)
    axes.set_axisbelow(True)
