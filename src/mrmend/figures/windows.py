"""The paper's Figures 3 and 4, drawn from the functions that the attention layers call."""

import numpy as np
import torch
from matplotlib.axes import Axes

from mrmend.core.files import StrPath
from mrmend.figures.style import figure
from mrmend.networks.attention import shifted_mask
from mrmend.networks.windows import merge, partition

_FOOTER = (
    "Drawn by the code that the attention layers use, in 2D. It depends on no data or training."
)


def g2l_function(matrix: torch.Tensor, block: int) -> torch.Tensor:
    """The paper's G2L: gather the elements that have the same place in their `block`² regions."""
    window = len(matrix) // block
    return merge(partition(matrix[None, ..., None], "g2l", window), "local", window, matrix.shape)[
        0, ..., 0
    ]


def window_ids(side: int, window: int, kind: str) -> torch.Tensor:
    """For each token of a square grid, the number of the group that it attends within."""
    ids = torch.arange((side // window) ** 2)[:, None].expand(-1, window**2)
    if kind == "shifted":  # The mask splits the windows that wrap around.
        places = torch.cartesian_prod(*[torch.arange(window)] * 2)
        parts = shifted_mask(places, window, (side, side)).float() @ 2.0 ** torch.arange(2 * window)
        ids = (ids * 4**window + parts.long()).unique(return_inverse=True)[1]
    return merge(ids[..., None], kind, window, (side, side))[0, ..., 0]


def draw_windows(figure3: StrPath, figure4: StrPath) -> None:
    _draw_figure3(figure3)
    _draw_figure4(figure4)


def _draw_figure3(output: StrPath) -> None:
    matrix = torch.arange(64).view(8, 8)
    gathered = g2l_function(matrix, 2)
    panels = [
        ("Z", matrix, 2),
        ("G2L 2×2 (Z)", gathered, 4),
        ("G2L 4×4 (G2L 2×2 (Z)) = Z", g2l_function(gathered, 4), 2),
    ]
    with figure(output, 2.6, f"The global-to-local function and its inverse. {_FOOTER}") as canvas:
        for axes, (title, values, block) in zip(canvas.subplots(1, 3), panels, strict=True):
            _grid(axes, values.numpy(), block, title, 7.5)


def _draw_figure4(output: StrPath) -> None:
    titles = {"local": "(a) W-MSA", "shifted": "(b) SW-MSA", "g2l": "(c) G2L-MSA"}
    footer = f"16×16 patches and W = 4. Patches with one number attend to each other. {_FOOTER}"
    with figure(output, 2.6, footer) as canvas:
        for axes, (kind, title) in zip(canvas.subplots(1, 3), titles.items(), strict=True):
            _grid(axes, window_ids(16, 4, kind).numpy(), 4, title, 5)


def _grid(axes: Axes, values: np.ndarray, block: int, title: str, points: float) -> None:
    axes.pcolormesh(values, cmap="viridis")
    for (row, column), value in np.ndenumerate(values):
        colour = "black" if value > values.max() / 2 else "white"
        axes.text(
            column + 0.5, row + 0.5, value, ha="center", va="center", size=points, color=colour
        )
    edges = range(0, len(values) + 1, block)
    for lines in (axes.hlines, axes.vlines):
        lines(edges, 0, len(values), color="black", linewidth=1, clip_on=False)
    axes.set(title=title, aspect="equal", ylim=(len(values), 0))
    axes.set_axis_off()
