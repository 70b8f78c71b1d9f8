"""Tables of each artifact alone: every model's gain, and G2L's lead over shifted windows."""

import pandas as pd

from mrmend.core.files import StrPath
from mrmend.evaluation import UNCORRECTED, statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import interval, number, read_table, write_table

_LEAD = ["resolution", "artifact", "subjects", "repeats", "difference", "ci_low", "ci_high"]


def write_gains(single: StrPath, about: About, output: StrPath) -> None:
    table = artifact_gains(read_table(single)).reset_index()
    shown = table.rename(columns={"model": "Model", "resolution": "S"}).astype(object)
    shown["Model"] = table.model.map(about.label)
    for artifact in table.columns[2:]:
        shown[artifact] = [number(gain, 1, signed=True) for gain in table[artifact]]
    caption = "Mean PSNR gain in dB over the corrupted input, with each artifact alone."
    write_table(output, table, shown, f"{caption} {about.text()}")


def write_claim(metrics: StrPath, single: StrPath, about: About, output: StrPath) -> None:
    drawn = statistics.corrupted(read_table(metrics)).assign(artifacts="all corrupted draws")
    table = leads(pd.concat([drawn, read_table(single)]), "g2l", "swin")
    rows = [
        {"S": row["resolution"], "Artifact": row["artifact"]}
        | {"Difference [95% CI]": interval(row, "difference", 2, signed=True)}
        for row in table.to_dict("records")
    ]
    over = "subjects and trainings" if about.repeats > 1 else "subjects, for one training of each"
    caption = f"PSNR of G2L less that of shifted windows, in dB. Intervals are over {over}."
    caption += " Not tested in this study." * table.empty
    write_table(output, table, pd.DataFrame(rows or {"S": []}), f"{caption} {about.text()}")


def artifact_gains(single: pd.DataFrame) -> pd.DataFrame:
    """Rows of (model, resolution) by artifacts: the mean over subjects, or NaN after a failure."""
    models = single[single.model != UNCORRECTED].groupby(["model", "resolution"], sort=False)
    gains = {
        key: statistics.subject_means(draws, "psnr_gain", by="artifacts").mean(skipna=False)
        for key, draws in models
    }
    table = pd.DataFrame(gains).T
    return table.rename_axis(["model", "resolution"])[[*single.artifacts.unique()]]


def leads(draws: pd.DataFrame, model: str, versus: str) -> pd.DataFrame:
    """For each artifact. Repeats of one number share their seed and samples, and so are paired."""
    rows = []
    for key, own in draws.groupby(["resolution", "artifacts"], sort=False):
        if {model, versus} <= set(own.model):
            first, second = (
                statistics.subject_means(own[own.model == name], "psnr", by="repeat")
                for name in (model, versus)
            )
            gaps = (first - second).to_numpy()
            rows.append((*key, *gaps.shape, gaps.mean(), *statistics.interval_with_repeats(gaps)))
    return pd.DataFrame(rows, columns=_LEAD).sort_values("resolution", kind="stable")
