from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from scipy import stats

from mrmend.evaluation import statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.by_artifact import leads
from mrmend.evaluation.summaries import pooled, write_quality, write_statistics
from mrmend.evaluation.tables import read_table
from mrmend.figures.figure7 import draw_figure7


def metrics_of(levels, subjects=10, repeats=1, drift=0.0):
    """Draw 0 is clean. Each subject has a level of its own, and models add theirs."""
    random, rows = np.random.default_rng(0), []
    for (model, level), subject, draw in product(levels.items(), range(subjects), range(4)):
        for repeat in range(1 if model == "uncorrected" else repeats):
            value = (
                60
                if draw == 0
                else level + subject + drift * repeat * (model == "g2l") + random.normal(0, 0.1)
            )
            rows.append(
                {"model": model, "resolution": 64, "repeat": repeat, "subject": f"{subject:03}"}
                | {
                    "artifacts": "noise" if draw else "none",
                    "psnr": value,
                    "mse": 10 ** (-value / 10),
                }
                | {"ssim": value / 100, "dice_gain": level / 1000, "bet_failed": False}
            )
    return pd.DataFrame(rows)


def psnr_rows(table):
    return table[table.measure == "psnr"].set_index([c for c in ("model", "versus") if c in table])


def test_holm_equals_a_worked_example():
    adjusted = statistics.holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


def test_the_bootstrap_interval_is_near_students():
    values = np.random.default_rng(0).normal(30, 4, 200)
    expected = stats.t.interval(0.95, 199, values.mean(), stats.sem(values))
    assert statistics.bootstrap_interval(values) == pytest.approx(expected, abs=0.03)


def test_the_subject_is_the_unit_and_clean_draws_are_left_out():
    metrics = metrics_of({"uncorrected": 20, "g2l": 23, "swin": 21})
    pair = psnr_rows(statistics.comparisons(metrics)).loc["g2l", "swin"]
    assert (pair.subjects, pair.verdict) == (10, "better")
    assert pair.p == pytest.approx(2 / 2**10)  # All ten signs agree; 30 draws would give far less.
    assert pair.p_holm == pytest.approx(3 * pair.p)
    assert pair.ci_low < pair.difference == pytest.approx(2, abs=0.1)
    assert psnr_rows(statistics.ranking(metrics))["rank"].to_dict() == {
        "uncorrected": 3,
        "g2l": 1,
        "swin": 2,
    }


def test_a_subject_with_many_scans_counts_once():
    metrics = metrics_of({"uncorrected": 20, "g2l": 23})
    heavy = pd.concat([metrics, *[metrics[metrics.subject == "009"]] * 20])
    pd.testing.assert_frame_equal(statistics.ranking(heavy), statistics.ranking(metrics))


def test_repeats_show_their_spread():
    metrics = metrics_of({"uncorrected": 20, "g2l": 20, "swin": 21}, repeats=3, drift=2)
    assert psnr_rows(statistics.ranking(metrics)).sd_between_repeats["g2l"] == pytest.approx(
        2, abs=0.1
    )
    verdict = psnr_rows(statistics.comparisons(metrics)).verdict["g2l", "swin"]
    assert verdict == "better, within the spread of repeats"


def test_a_failed_output_is_counted_and_never_ranked():
    metrics = metrics_of({"uncorrected": 20, "g2l": 40})
    metrics.loc[metrics.index[-1], ["psnr", "mse"]] = np.nan
    assert pooled(metrics, "psnr").failed.tolist() == [0, 1]
    assert np.isnan(psnr_rows(statistics.ranking(metrics))["rank"]["g2l"])
    assert psnr_rows(statistics.comparisons(metrics)).verdict.iloc[0].startswith("not tested")


@pytest.mark.parametrize("case", ["ordinary", "one subject", "no corrupted draw", "all failed"])
def test_tables_and_figure_7_are_made_and_text_stays_text(case, tmp_path):
    metrics = metrics_of({"uncorrected": 20, "g2l": 23}, subjects=1 if case == "one subject" else 6)
    if case == "no corrupted draw":
        metrics = metrics[metrics.artifacts == "none"]
    if case == "all failed":
        metrics.loc[metrics.model == "g2l", ["psnr", "mse", "ssim"]] = np.nan
    metrics.assign(dice_floor=0.99).to_csv(path := tmp_path / "metrics.tsv", sep="\t", index=False)
    about = About(
        "$a_b$ <i>", [64], "1 step", 4, 1, "fsl", {"g2l": r"<b>50% & $\x$"}, Counter(test=6)
    )
    write_quality(path, about, psnr=tmp_path / "psnr.tsv")
    write_statistics(path, about, *(tmp_path / f"{name}.tsv" for name in "abc"))
    draw_figure7(path, path, about, tmp_path / "figure7.pdf")
    assert read_table(path).subject[0] == "000"
    assert r"50\% \& \$\textbackslash{}x\$" in (tmp_path / "psnr.tex").read_text()
    assert not any(tag in (tmp_path / "psnr.html").read_text() for tag in ("<b>", "<i>"))
    assert (tmp_path / "figure7.pdf").read_bytes().startswith(b"%PDF")


def test_the_focus_is_tested_against_each_other_with_its_effect_size():
    metrics = metrics_of({"uncorrected": 20, "g2l": 23, "swin": 21, "unet": 25})
    metrics["tissue_error"] = 100 - metrics.psnr
    table = statistics.comparisons(metrics, focus="swin")
    pairs = psnr_rows(table).loc["swin"]
    assert pairs.verdict.to_dict() == {"g2l": "worse", "unet": "worse", "uncorrected": "better"}
    assert table[table.measure == "tissue_error"].verdict.tolist() == pairs.verdict.tolist()
    assert pairs.p_holm.min() == pytest.approx(3 * 2 / 2**10)
    means = statistics.subject_means(statistics.corrupted(metrics), "psnr")
    expected = stats.ttest_rel(means.swin, means.g2l).statistic / np.sqrt(10)
    assert pairs.effect_size["g2l"] == pytest.approx(expected)
    assert pairs.better_in.tolist() == [0, 0, 10]


def test_the_interval_over_subjects_and_trainings_covers_the_truth():
    random = np.random.default_rng(0)
    alone = random.normal(0, 1, (12, 1))
    expected = stats.ttest_1samp(alone[:, 0], 0).confidence_interval()
    assert statistics.interval_with_repeats(alone) == pytest.approx(tuple(expected))
    studies = (random.normal(0, 1, (24, 1)) + random.normal(0, 0.5, 3) for _ in range(400))
    covered = [low < 0 < high for low, high in map(statistics.interval_with_repeats, studies)]
    assert 0.9 < np.mean(covered) < 0.99


def test_figure_7_marks_the_rankings_best_where_the_draws_mean_disagrees(tmp_path, monkeypatch):
    metrics = metrics_of({"uncorrected": 10, "g2l": 21, "swin": 20})
    metrics.loc[(metrics.model == "swin") & (metrics.subject == "000"), "psnr"] += 5
    metrics = pd.concat([metrics, *[metrics[metrics.subject == "000"]] * 9])
    assert pooled(metrics, "psnr").set_index("model").corrupted_mean.idxmax() == "swin"
    metrics.assign(dice_floor=0.99).to_csv(path := tmp_path / "metrics.tsv", sep="\t", index=False)
    texts, text = [], Axes.text
    monkeypatch.setattr(Axes, "text", lambda *a, **k: texts.append(text(*a, **k)))
    about = About("x", [64], "", 4, 1, "fsl", {"g2l": "G", "swin": "S"}, Counter(test=10))
    draw_figure7(path, path, about, tmp_path / "figure7.pdf")
    (bold,) = (each.get_text() for each in texts if each.get_weight() == "bold")
    assert bold.startswith(f"{psnr_rows(statistics.ranking(metrics))['mean']['g2l']:.1f} [")


def test_g2ls_lead_is_given_for_each_artifact_with_its_trainings():
    metrics = metrics_of({"uncorrected": 20, "g2l": 21, "swin": 21}, repeats=3, drift=1)
    lead = leads(metrics, "g2l", "swin").set_index("artifact")
    assert lead.difference.to_dict() == pytest.approx({"none": 0, "noise": 1}, abs=0.05)
    assert lead.ci_low["noise"] < 0  # Three trainings that differ by 1 dB cannot show a lead of 1.
