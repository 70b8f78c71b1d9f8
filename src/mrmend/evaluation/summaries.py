"""The tables that a paper would print, from the tables with one row a draw."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from mrmend.core.files import Record, StrPath
from mrmend.evaluation import statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.measures import read_scores
from mrmend.evaluation.tables import interval, mean_sd, number, write_table

SUBSETS = {"all": "All draws", "corrupted": "Corrupted", "clean": "Clean"}
_METHOD = "Corrupted draws, averaged within each subject; bootstrap intervals over subjects."
_TESTS = (
    f"{_METHOD} Effect size: Cohen's d for paired subjects. Wilcoxon signed-rank tests, with "
    "Holm's correction over"
)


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
        row["bet_failed"] = draws.bet_failed.sum()
        rows.append(row | {"corrupted_median": draws[~clean][measure].median()})
    return pd.DataFrame(rows).sort_values("resolution", kind="stable")


def write_quality(metrics: StrPath, about: About, **tables: StrPath) -> None:
    """Write the table of `pooled` for each measure that is given a path."""
    draws = read_scores(metrics)
    for measure, output in tables.items():
        table, (name, digits, _) = pooled(draws, measure), about.measures[measure]
        counts, note = (
            {"failed": "Failed outputs"},
            " PSNR is capped at 60 dB." * (measure == "psnr"),
        )
        if measure == "dice_gain":
            counts["bet_failed"], note = "BET failed", statistics.note_on_masks(draws, about.label)
        shown = [
            {"Model": about.label(row["model"]), "S": row["resolution"]}
            | {title: mean_sd(row, subset, digits) for subset, title in SUBSETS.items()}
            | {"Median, corrupted": number(row["corrupted_median"], digits)}
            | _between_repeats(row, digits, about)
            | {title: row[column] for column, title in counts.items()}
            for row in table.to_dict("records")
        ]
        caption = f"{name}, mean ± SD over draws.{note} {about.text()}"
        write_table(output, table, pd.DataFrame(shown), caption)


def write_statistics(
    metrics: StrPath,
    about: About,
    ranks: StrPath,
    tests: StrPath,
    claim: StrPath,
    measures: StrPath | None = None,
) -> None:
    """Write the ranking, the tests of all pairs, and those of the paper's claim."""
    draws = read_scores(metrics, measures)
    notes = statistics.note_on_subjects(draws) + statistics.note_on_masks(draws, about.label)
    table = statistics.ranking(draws, about.measures).sort_values(["resolution", "measure", "rank"])
    shown = []
    for row in table.to_dict("records"):
        title, digits, _ = about.measures[row["measure"]]
        shown.append(
            {"S": row["resolution"], "Measure": title, "Rank": number(row["rank"], 0)}
            | {"Model": about.label(row["model"]), "Mean [95% CI]": interval(row, "mean", digits)}
            | {"Median": number(row["median"], digits)}
            | _between_repeats(row, digits, about)
        )
    write_table(ranks, table, pd.DataFrame(shown), f"Ranking. {_METHOD}{notes} {about.text()}")

    pairs = statistics.comparisons(draws, about.measures)
    over_all = f"{_TESTS} all pairs of models.{notes}"
    _write_pairs(tests, pairs, f"Every pair of models. {over_all}", about)
    ours = pairs[pairs.model.isin(["g2l", "swin"]) & pairs.versus.isin(["g2l", "swin"])]
    question = "Does G2L beat shifted windows?" + " Not tested in this study." * ours.empty
    _write_pairs(claim, ours, f"{question} {over_all}", about)


def write_focus(metrics: StrPath, measures: StrPath, about: About, table: StrPath) -> None:
    """Write the tests of one model against each other."""
    draws = read_scores(metrics, measures)
    caption = f"{about.label(about.focus)} against each other. {_TESTS} these pairs alone."
    caption += statistics.note_on_subjects(draws, all_pairs=False)
    caption += statistics.note_on_masks(draws, about.label)
    _write_pairs(table, statistics.comparisons(draws, about.measures, about.focus), caption, about)


def _write_pairs(output: StrPath, pairs: pd.DataFrame, caption: str, about: About) -> None:
    shown = []
    for row in pairs.to_dict("records"):
        title, digits, _ = about.measures[row["measure"]]
        shown.append(
            {"S": row["resolution"], "Measure": title}
            | {"Model": about.label(row["model"]), "Versus": about.label(row["versus"])}
            | {"Difference [95% CI]": interval(row, "difference", digits, True)}
            | _between_repeats(row, digits, about)
            | {"Effect size": number(row["effect_size"], 2, signed=True)}
            | {"Better in": f"{row['better_in']} of {row['subjects']}"}
            | {"p (Holm)": f"{row['p_holm']:.2g}", "Verdict": row["verdict"]}
        )
    write_table(output, pairs, pd.DataFrame(shown or {"Model": []}), f"{caption} {about.text()}")


def _between_repeats(row: Mapping[Hashable, Any], digits: int, about: About) -> Record:
    spread = number(row["sd_between_repeats"], digits)
    return {"SD between repeats": spread} if about.repeats > 1 else {}
