"""Each model's gain in PSNR on each test set."""

from collections.abc import Iterable

import pandas as pd

from mrmend.core.files import Record, StrPath
from mrmend.evaluation import REAL, UNCORRECTED, statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import interval, read_table, write_table

SMOOTHING = "plain smoothing"  # No model can have this name.
OWN = "own subjects"  # Nor any test set this.
_COLUMNS = ["resolution", "test_set", "model", "subjects", "gain", "ci_low", "ci_high", "seen"]


def gains(measures: Iterable[StrPath], sets: list[Record]) -> pd.DataFrame:
    """Means over subjects on corrupted draws, from each set's `measures.tsv`."""
    rows = []
    for path, each in zip(measures, sets, strict=True):
        draws = statistics.corrupted(read_table(path))
        inputs = draws[draws.model == UNCORRECTED]
        if each["style"] == REAL:
            smoothed = inputs.assign(model=SMOOTHING, psnr_gain=inputs.smoothing_gain)
            draws = pd.concat([draws, smoothed])
        scored = draws[draws.model != UNCORRECTED].groupby(["resolution", "model"], sort=False)
        for (size, model), own in scored:
            means = statistics.subject_means(own, "psnr_gain")[model].to_numpy()
            estimate = (means.mean(), *statistics.bootstrap_interval(means))
            seen = own[own.seen].subject.nunique()
            rows.append((size, each["name"] or OWN, model, len(means), *estimate, seen))
    return pd.DataFrame(rows, columns=_COLUMNS)


def label(model: str, about: About) -> str:
    return "Plain smoothing" if model == SMOOTHING else about.label(model)


def caption(table: pd.DataFrame, sets: list[Record], about: About) -> str:
    """What the figure and the table both say."""
    text = "Gain in PSNR (dB) on corrupted draws: the mean over subjects, with its 95% interval."
    for each in sets:
        rows = table[table.test_set == (name := each["name"] or OWN)]
        count = rows.subjects.max() if len(rows) else 0
        text += f" {name}: {count} subjects of {each['source']}; artifacts: {each['style']}."
        seen = rows.seen.max() if len(rows) else 0
        text += f" * The shipped weights have seen {seen} of them." * bool(seen)
    if any(each["style"] == REAL for each in sets):
        text += (
            " Real pairs are scored on their own grid, in the brain, with smooth shading divided"
        )
        text += " out. Plain smoothing is the Gaussian that does best on each scan."
    return f"{text} {about.training_text()}"


def write_transfer(table: pd.DataFrame, sets: list[Record], about: About, output: StrPath) -> None:
    """For reading, it has a row for each model and a column for each test set."""
    shown: dict[tuple[int, str], Record] = {}
    for row in table.to_dict("records"):
        start = {"Model": label(row["model"], about), "S": row["resolution"]}
        cell = interval(row, "gain", 2, signed=True) + " *" * bool(row["seen"])
        shown.setdefault((row["resolution"], row["model"]), start)[row["test_set"]] = cell
    readable = pd.DataFrame([*shown.values()] or {"Model": []}).fillna("")
    write_table(output, table, readable, caption(table, sets, about))
