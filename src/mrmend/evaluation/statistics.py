"""Intervals and tests with the subject as the unit, on the corrupted draws."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from mrmend.evaluation import UNCORRECTED

MEASURES = ("psnr", "ssim", "dice_gain")
ALPHA = 0.05
_RESAMPLES = 10_000


def corrupted(metrics: pd.DataFrame) -> pd.DataFrame:
    """The rows whose draw has at least one artifact."""
    return metrics[metrics.artifacts != "none"]


def with_masks(metrics: pd.DataFrame) -> pd.DataFrame:
    """The scores, but with no Dice gain for a model on whose every corrupted draw BET failed."""
    failed = metrics.bet_failed.astype(bool) | (metrics.artifacts == "none")
    always = failed.groupby([metrics.resolution, metrics.model]).transform("all")
    return metrics.assign(dice_gain=metrics.dice_gain.mask(always))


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


def note_on_subjects(metrics: pd.DataFrame) -> str:
    """`too_few_note`, for the tests between all pairs of models."""
    pairs = math.comb(metrics.model.nunique(), 2)
    return too_few_note(corrupted(metrics).subject.nunique(), pairs)


def ranking(metrics: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean over subjects, its interval, its rank, and the SD between its repeats."""
    rows = []
    for resolution, draws in corrupted(metrics).groupby("resolution"):
        for measure in MEASURES:
            means = subject_means(draws, measure)
            ranks = means.mean(skipna=False).rank(ascending=False, method="min")
            for model in means:
                runs = subject_means(draws[draws.model == model], measure, by="repeat")
                own = means[model].to_numpy()
                estimate = (own.mean(), *bootstrap_interval(own))
                repeats = (runs.shape[1], runs.mean(skipna=False).std())
                place = (resolution, measure, model, ranks[model])
                rows.append((*place, len(means), *estimate, *repeats))
    columns = ["rank", "subjects", "mean", "ci_low", "ci_high", "repeats", "sd_between_repeats"]
    table = pd.DataFrame(rows, columns=["resolution", "measure", "model", *columns])
    return table.astype({"rank": float})


def comparisons(metrics: pd.DataFrame) -> pd.DataFrame:
    """Every pair of models. Holm's family is all the pairs of one resolution and measure."""
    rows = []
    for resolution, draws in corrupted(metrics).groupby("resolution"):
        for measure in MEASURES:
            means = subject_means(draws, measure)
            pairs = list(combinations(sorted(means, key=lambda model: model == UNCORRECTED), 2))
            gaps = [(means[first] - means[second]).to_numpy() for first, second in pairs]
            p_values = np.array([wilcoxon(gap) for gap in gaps])
            runs = {
                model: subject_means(rows_of, measure, by="repeat").mean(skipna=False)
                for model, rows_of in draws.groupby("model")
            }
            for pair, gap, p, adjusted in zip(pairs, gaps, p_values, holm(p_values), strict=True):
                first, second = (runs[model] for model in pair)
                spread = (first - (second if len(second) > 1 else second.iloc[0])).std()
                summary = (gap.mean(), *bootstrap_interval(gap), spread, p, adjusted)
                rows.append((resolution, measure, *pair, len(gap), *summary, len(pairs)))
    columns = ["difference", "ci_low", "ci_high", "sd_between_repeats", "p", "p_holm", "tests"]
    table = pd.DataFrame(
        rows, columns=["resolution", "measure", "model", "versus", "subjects", *columns]
    )
    return table.assign(verdict=[_verdict(row) for _, row in table.iterrows()]).drop(
        columns="tests"
    )


def _verdict(row: pd.Series) -> str:
    """The test speaks of these trained weights. Repeats show whether the training would repeat."""
    if math.isnan(row.p_holm):
        return "not tested: failed outputs"
    if row.subjects < fewest_subjects(row.tests):
        return "too few subjects to tell"
    if row.p_holm >= ALPHA or row.ci_low <= 0 <= row.ci_high:
        return "no difference shown"
    verdict = "better" if row.difference > 0 else "worse"
    within = abs(row.difference) < row.sd_between_repeats
    return f"{verdict}, within the spread of repeats" if within else verdict
