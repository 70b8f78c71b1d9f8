"""One look for all figures: journal sizes, embedded fonts, colour-blind safe, and a footer."""

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from mrmend.core.files import StrPath, atomic
from mrmend.evaluation import UNCORRECTED

WIDTH_INCHES = 7.1  # Two columns of a journal: 180 mm.
GREY = "#666666"
_FOOTER_POINTS = 6.5
_LINE_INCHES = 1.35 * _FOOTER_POINTS / 72
_RC: Any = {
    "font.size": 7.5,
    "font.family": "DejaVu Sans",
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A `$` in a user's label or folder name is text.
    "axes.formatter.use_mathtext": False,
}


@contextmanager
def pages(output: StrPath) -> Iterator[PdfPages]:
    """A PDF to which figures add their pages."""
    with (
        mpl.rc_context(_RC),
        atomic(Path(output).with_suffix(".pdf")) as partial,
        PdfPages(partial, metadata={"CreationDate": None}) as book,
    ):
        yield book


@contextmanager
def figure(
    output: StrPath,
    height: float,
    footer: str,
    width: float = WIDTH_INCHES,
    book: PdfPages | None = None,
) -> Iterator[Figure]:
    """Yield a figure of `height` inches above its footer, then save it as PDF and as PNG.

    In a `book` it is the next page, and only the first page has a PNG.
    """
    lines = textwrap.wrap(footer, int(width * 20), break_on_hyphens=False)
    margin = _LINE_INCHES * len(lines) + 0.1
    with mpl.style.context("default"), mpl.rc_context(_RC):
        canvas = Figure((width, height + margin))
        share = margin / (height + margin)
        canvas.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
        yield canvas
        corner = (0.06 / width, 0.05 / (height + margin))
        canvas.text(*corner, "\n".join(lines), size=_FOOTER_POINTS, color="#333333", va="bottom")
        with nullcontext(book) if book else pages(output) as pdf:
            if pdf.get_pagecount() == 0:
                with atomic(Path(output).with_suffix(".png")) as partial:
                    canvas.savefig(partial, dpi=200)
                canvas.set_layout_engine("none")
            pdf.savefig(canvas, dpi=300)


def colours(models: Iterable[str]) -> dict[str, Any]:
    """seaborn's colour-blind palette, and indigo. Figures also name or mark each model."""
    palette = [c for index, c in enumerate(sns.color_palette("colorblind")) if index != 7]
    palette.append((0.2, 0.13, 0.53))  # Its grey is kept for the uncorrected input.
    return dict(zip(models, cycle(palette), strict=False)) | {UNCORRECTED: GREY}


def markers(models: Iterable[str]) -> dict[str, str]:
    """A shape for each model, so that lines differ by more than colour."""
    return dict(zip(models, cycle("osD^vP<>X*h"), strict=False))


def legend(canvas: Figure, source: Axes) -> None:
    """One legend for the whole figure, from the labels in one of its panels."""
    canvas.legend(*source.get_legend_handles_labels(), loc="outside right upper")
