"""Intervals and tests with the subject as the unit, on the corrupted draws."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from mrmend.core.files import Record
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.measures import MEASURES, Measure

ALPHA = 0.05
_RESAMPLES = 10_000
_COMPARISON = (
    *("resolution", "measure", "model", "versus", "subjects", "difference", "ci_low", "ci_high"),
    *("sd_between_repeats", "p", "p_holm", "verdict", "effect_size", "better_in"),
)


def corrupted(metrics: pd.DataFrame) -> pd.DataFrame:
    """The rows whose draw has at least one artifact."""
    return metrics[metrics.artifacts != "none"]


def note_on_masks(metrics: pd.DataFrame, label: Callable[[str], str]) -> str:
    """A sentence for a caption that names those models, if there are any."""
    always = corrupted(metrics).groupby(["resolution", "model"], sort=False).bet_failed.all()
    names = [f"{label(model)} (S = {size})" for size, model in always.index[always]]
    whose = "every model" if always.all() else ", ".join(names)
    return f" BET FAILED on all corrupted draws of {whose}: no Dice gain is given." * bool(names)


def subject_means(draws: pd.DataFrame, measure: str, by: str = "model") -> pd.DataFrame:
    """`[subjects, models]`: means over scans, draws and repeats; NaN if any of them failed."""
    groups = draws.groupby(["subject", by], sort=False)[measure]
    return groups.mean().where(groups.count() == groups.size()).unstack(sort=False)


def bootstrap_interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of the mean, from 10,000 resamples of the subjects."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan, math.nan
    result = stats.bootstrap(
        (values,), np.mean, n_resamples=_RESAMPLES, batch=1000, method="percentile", rng=0
    )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def interval_with_repeats(values: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of `[subjects, repeats]`, for new subjects and new trainings.

    It is Student's, on the sum of both variances, with Satterthwaite's degrees of freedom.
    """
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan, math.nan
    means = [each for each in (values.mean(1), values.mean(0)) if len(each) > 1]
    parts = np.array([each.var(ddof=1) / len(each) for each in means])
    if not parts.any():
        return float(values.mean()), float(values.mean())
    freedom = parts.sum() ** 2 / (parts**2 / [len(each) - 1 for each in means]).sum()
    low, high = stats.t.interval(1 - ALPHA, freedom, values.mean(), math.sqrt(parts.sum()))
    return float(low), float(high)


def effect_size(differences: np.ndarray) -> float:
    """Cohen's d for paired samples: their mean over their SD."""
    spread = differences.std(ddof=1) if len(differences) > 1 else 0
    return float(differences.mean() / spread) if spread else math.nan


def wilcoxon(differences: np.ndarray) -> float:
    """The two-sided signed-rank p-value."""
    if not np.isfinite(differences).all():
        return math.nan
    differing = differences[differences != 0]
    return float(stats.wilcoxon(differing).pvalue) if differing.size else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. A NaN is no test, and stays NaN."""
    tested = np.flatnonzero(np.isfinite(p_values))
    order = tested[np.argsort(p_values[tested])]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def fewest_subjects(tests: int) -> int:
    """With fewer, no result can be significant: the least p of n subjects is 2 / 2ⁿ."""
    return math.floor(math.log2(2 * max(1, tests) / ALPHA)) + 1


def too_few_note(subjects: int, tests: int) -> str:
    """A sentence for a caption, or nothing if there are enough subjects."""
    if subjects >= (needed := fewest_subjects(tests)):
        return ""
    return (
        f" TOO FEW SUBJECTS: with {subjects}, no difference can be significant, however large. "
        f"That takes {needed}, after Holm's correction for {tests} test{'s' * (tests != 1)}."
    )


def note_on_subjects(metrics: pd.DataFrame, all_pairs: bool = True) -> str:
    """`too_few_note`, for the tests between all pairs of models, or of one against each other."""
    models = metrics.model.nunique()
    pairs = math.comb(models, 2) if all_pairs else models - 1
    return too_few_note(corrupted(metrics).subject.nunique(), pairs)


def ranking(metrics: pd.DataFrame, measures: Mapping[str, Measure] = MEASURES) -> pd.DataFrame:
    """Each model's rank; its mean over subjects, its interval and its median; its repeats' SD."""
    rows = []
    for resolution, draws in corrupted(metrics).groupby("resolution"):
        for measure in (name for name in measures if name in draws):
            means, rising = subject_means(draws, measure), not measures[measure].higher_is_better
            ranks = means.mean(skipna=False).rank(ascending=rising, method="min")
            for model in means:
                runs = subject_means(draws[draws.model == model], measure, by="repeat")
                own = means[model].to_numpy()
                estimate = (own.mean(), *bootstrap_interval(own))
                repeats = (runs.shape[1], runs.mean(skipna=False).std())
                place = (resolution, measure, model, ranks[model])
                rows.append((*place, len(means), *estimate, *repeats, np.median(own)))
    columns = ["rank", "subjects", "mean", "ci_low", "ci_high", "repeats", "sd_between_repeats"]
    table = pd.DataFrame(rows, columns=["resolution", "measure", "model", *columns, "median"])
    return table.astype({"rank": float})


def comparisons(
    metrics: pd.DataFrame, measures: Mapping[str, Measure] = MEASURES, focus: str | None = None
) -> pd.DataFrame:
    """Every pair of models, or the `focus` against each other.

    Holm's family is all those pairs of one resolution and measure.
    """
    rows = []
    for resolution, draws in corrupted(metrics).groupby("resolution"):
        for measure in (name for name in measures if name in draws):
            means, sign = subject_means(draws, measure), 2 * measures[measure].higher_is_better - 1
            models = sorted(means, key=lambda model: (model != focus, model == UNCORRECTED))
            pairs = [pair for pair in combinations(models, 2) if focus in (None, pair[0])]
            gaps = [(means[first] - means[second]).to_numpy() for first, second in pairs]
            p_values = np.array([wilcoxon(gap) for gap in gaps])
            runs = {
                model: subject_means(rows_of, measure, by="repeat").mean(skipna=False)
                for model, rows_of in draws.groupby("model")
            }
            for pair, gap, p, adjusted in zip(pairs, gaps, p_values, holm(p_values), strict=True):
                first, second = (runs[m] if len(runs[m]) > 1 else runs[m].iloc[0] for m in pair)
                row: Record = dict(zip(("ci_low", "ci_high"), bootstrap_interval(gap), strict=True))
                row |= {"resolution": resolution, "measure": measure, "subjects": len(gap)}
                row |= {"model": pair[0], "versus": pair[1], "difference": gap.mean()}
                row |= {"sd_between_repeats": pd.Series(first - second).std()}
                row |= {"p": p, "p_holm": adjusted, "effect_size": effect_size(gap)}
                row["better_in"] = (sign * gap > 0).sum()
                rows.append(row | {"verdict": _verdict(row, len(pairs), sign)})
    return pd.DataFrame(rows, columns=_COMPARISON)


def _verdict(row: Record, tests: int, sign: int) -> str:
    """The test speaks of these trained weights. Repeats show whether the training would repeat."""
    if math.isnan(row["p_holm"]):
        return "not tested: failed outputs"
    if row["subjects"] < fewest_subjects(tests):
        return "too few subjects to tell"
    if row["p_holm"] >= ALPHA or row["ci_low"] <= 0 <= row["ci_high"]:
        return "no difference shown"
    verdict = "better" if sign * row["difference"] > 0 else "worse"
    within = abs(row["difference"]) < row["sd_between_repeats"]
    return f"{verdict}, within the spread of repeats" if within else verdict
