"""The tables that a paper would print, from the tables with one row a draw."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from mrmend.artifacts import NAMES
from mrmend.core.files import Record, StrPath
from mrmend.evaluation import UNCORRECTED, statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import interval, mean_sd, number, read_table, write_table

SUBSETS = {"all": "All draws", "corrupted": "Corrupted", "clean": "Clean"}
_MEASURES = {"psnr": ("PSNR (dB)", 2), "ssim": ("SSIM", 4), "dice_gain": ("Dice gain", 4)}


def pooled(metrics: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Mean and SD over all draws, as in the paper, and over the corrupted and the clean ones.

    `failed` counts the outputs that were not finite, which have no score to take a mean of.
    """
    rows = []
    for (resolution, model), draws in metrics.groupby(["resolution", "model"], sort=False):
        row = {"resolution": resolution, "model": model}
        clean = draws.artifacts == "none"
        for subset, values in zip(SUBSETS, (draws, draws[~clean], draws[clean]), strict=True):
            summary = values[measure].agg(["mean", "std", "count"]).tolist()
            row |= {f"{subset}_{k}": v for k, v in zip(("mean", "sd", "n"), summary, strict=True)}
        runs = draws[~clean].groupby("repeat")[measure].mean()
        row |= {"sd_between_repeats": runs.std(), "failed": draws.mse.isna().sum()}
        rows.append(row | {"bet_failed": draws.bet_failed.sum()})
    return pd.DataFrame(rows).sort_values("resolution", kind="stable")


def write_quality(
    metrics: StrPath, single: StrPath, about: About, gains: StrPath, **pooled: StrPath
) -> None:
    """Write the table of `gains`, and a `pooled` one for each measure that is given a path."""
    write_gains(single, about, gains)
    for measure, output in pooled.items():
        write_pooled(metrics, measure, about, output)


def write_pooled(metrics: StrPath, measure: str, about: About, output: StrPath) -> None:
    """Write the table of `pooled` for `psnr`, `ssim` or `dice_gain`."""
    draws = statistics.with_masks(read_table(metrics))
    table, (name, digits) = pooled(draws, measure), _MEASURES[measure]
    counts = {"failed": "Failed outputs"} | (
        {"bet_failed": "BET failed"} if "dice" in measure else {}
    )
    shown = [
        {"Model": about.label(row["model"]), "S": row["resolution"]}
        | {title: mean_sd(row, subset, digits) for subset, title in SUBSETS.items()}
        | _between_repeats(row, digits, about)
        | {title: row[column] for column, title in counts.items()}
        for row in table.to_dict("records")
    ]
    notes = {
        "psnr": " PSNR is capped at 60 dB.",
        "dice_gain": statistics.note_on_masks(draws, about.label),
    }
    caption = f"{name}, mean ± SD over draws.{notes.get(measure, '')} {about.text()}"
    write_table(output, table, pd.DataFrame(shown), caption)


def write_statistics(
    metrics: StrPath, about: About, ranks: StrPath, tests: StrPath, claim: StrPath
) -> None:
    """Write the ranking, the tests of all pairs, and those of the paper's claim."""
    draws = statistics.with_masks(read_table(metrics))
    notes = statistics.note_on_subjects(draws) + statistics.note_on_masks(draws, about.label)
    table = statistics.ranking(draws).sort_values(["resolution", "measure", "rank"])
    shown = [
        _scope(row)
        | {"Rank": number(row["rank"], 0), "Model": about.label(row["model"])}
        | {"Mean [95% CI]": interval(row, "mean", _MEASURES[row["measure"]][1])}
        | _between_repeats(row, _MEASURES[row["measure"]][1], about)
        for row in table.to_dict("records")
    ]
    method = "Corrupted draws, averaged within each subject; bootstrap intervals over subjects."
    write_table(ranks, table, pd.DataFrame(shown), f"Ranking. {method}{notes} {about.text()}")

    pairs = statistics.comparisons(draws)
    method += " Wilcoxon signed-rank tests, with Holm's correction over all pairs of models."
    method += notes
    _write_pairs(tests, pairs, f"Every pair of models. {method}", about)
    ours = pairs[pairs.model.isin(["g2l", "swin"]) & pairs.versus.isin(["g2l", "swin"])]
    question = "Does G2L beat shifted windows?" + (
        " Not tested in this study." if ours.empty else ""
    )
    _write_pairs(claim, ours, f"{question} {method}", about)


def _write_pairs(output: StrPath, pairs: pd.DataFrame, caption: str, about: About) -> None:
    shown = [
        _scope(row)
        | {"Model": about.label(row["model"]), "Versus": about.label(row["versus"])}
        | {"Difference [95% CI]": interval(row, "difference", _MEASURES[row["measure"]][1], True)}
        | _between_repeats(row, _MEASURES[row["measure"]][1], about)
        | {"p (Holm)": f"{row['p_holm']:.2g}", "Verdict": row["verdict"]}
        for row in pairs.to_dict("records")
    ]
    write_table(output, pairs, pd.DataFrame(shown or {"Model": []}), f"{caption} {about.text()}")


def write_gains(single: StrPath, about: About, output: StrPath) -> None:
    """Write the table of `artifact_gains`."""
    table = artifact_gains(read_table(single)).reset_index()
    shown = table.rename(columns={"model": "Model", "resolution": "S"}).astype(object)
    shown["Model"] = table.model.map(about.label)
    for artifact in table.columns[2:]:
        shown[artifact] = [number(gain, 1, signed=True) for gain in table[artifact]]
    caption = "Mean PSNR gain in dB over the corrupted input, with each artifact alone."
    write_table(output, table, shown, f"{caption} {about.text()}")


def artifact_gains(single: pd.DataFrame) -> pd.DataFrame:
    """Rows of (model, resolution) by artifacts: the mean over subjects, or NaN after a failure."""
    models = single[single.model != UNCORRECTED].groupby(["model", "resolution"], sort=False)
    gains = {
        key: statistics.subject_means(draws, "psnr_gain", by="artifacts").mean(skipna=False)
        for key, draws in models
    }
    return pd.DataFrame(gains).T.rename_axis(["model", "resolution"])[list(NAMES)]


def _scope(row: Mapping[Hashable, Any]) -> Record:
    return {"S": row["resolution"], "Measure": _MEASURES[row["measure"]][0]}


def _between_repeats(row: Mapping[Hashable, Any], digits: int, about: About) -> Record:
    spread = number(row["sd_between_repeats"], digits)
    return {"SD between repeats": spread} if about.repeats > 1 else {}
