"""Read a result table, and write one as TSV, LaTeX and HTML."""

import html
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mrmend.core.files import StrPath, write_text, write_tsv

_TEXT_COLUMNS = ("model", "subject", "scan", "artifacts", "split")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "³": "$^3$",
}
_STYLE = (
    "body{font:14px sans-serif;margin:2em}table{border-collapse:collapse;margin-top:1em}"
    "td,th{padding:.3em .8em;border-bottom:1px solid #ccc;text-align:left}"
)


def read_table(path: StrPath) -> pd.DataFrame:
    """Names stay text: subject 007 keeps its zeros, and subject NA is not missing."""
    return pd.read_csv(path, sep="\t", converters=dict.fromkeys(_TEXT_COLUMNS, str))


def write_table(path: StrPath, values: pd.DataFrame, shown: pd.DataFrame, caption: str) -> None:
    """Write `values` to the TSV `path`, and `shown`, its form for reading, beside it."""
    write_tsv(path, list(values.columns), values.to_dict("records"))
    rows = [list(map(str, row)) for row in (shown.columns, *shown.itertuples(index=False))]
    lines = [" & ".join(map(_latex, row)) + r" \\" for row in rows]
    tex = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (shown.shape[1] - 1)}}}",
        *(r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    write_text(Path(path).with_suffix(".tex"), "\n".join(tex) + "\n")
    with pd.option_context("display.max_colwidth", None):
        body = f"<p>{html.escape(caption)}</p>{shown.to_html(index=False, border=0)}"
    head = f'<meta charset="utf-8"><title>{Path(path).stem}</title><style>{_STYLE}</style>'
    write_text(Path(path).with_suffix(".html"), f"<!doctype html>{head}{body}\n")


def number(value: float, digits: int, signed: bool = False) -> str:
    """A number for reading, with a true minus sign; `n/a` if it is not finite."""
    if not math.isfinite(value):
        return "n/a"
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")


def mean_sd(row: Mapping[Any, Any], prefix: str, digits: int) -> str:
    """`31.2 ± 4.5`, from the columns `<prefix>_mean` and `<prefix>_sd`."""
    mean, deviation = (row[f"{prefix}_{part}"] for part in ("mean", "sd"))
    spread = f" ± {number(deviation, digits)}" if math.isfinite(deviation) else ""
    return number(mean, digits) + spread


def interval(row: Mapping[Any, Any], middle: str, digits: int, signed: bool = False) -> str:
    """`31.2 [29.0, 33.1]`, from the columns `middle`, `ci_low` and `ci_high`."""
    value, low, high = (number(row[k], digits, signed) for k in (middle, "ci_low", "ci_high"))
    return f"{value} [{low}, {high}]" if math.isfinite(row["ci_low"]) else value


def _latex(text: str) -> str:
    return re.sub("|".join(map(re.escape, _LATEX)), lambda match: _LATEX[match[0]], text)
