"""A failure never looks like a result."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support import read_tsv, small_recipe

from mrmend.evaluation import statistics
from mrmend.evaluation.about import About
from mrmend.evaluation.summaries import write_statistics
from mrmend.figures import figure7
from mrmend.runtime.host import INHERITED
from mrmend.training import store


def about(trained=()):
    labels = {"a": "A", "b": "B"}
    return About("x", [32], "1 min", 1, 1, "builtin", labels, Counter(test=3), trained)


def test_minutes_that_fell_back_to_the_cpu_are_marked(conformed, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    runs = []
    for name, gpus in (("a", 1), ("b", 0)):
        monkeypatch.setenv(INHERITED, f'{{"gpu_count": {gpus}}}')
        recipe = small_recipe("unet", steps=None, minutes=0.001)
        runs.append({"model": name} | store.trained(name, recipe, conformed, tmp_path / name))
    assert [about(runs).label(name) for name in "ab"] == ["A §", "B"]
    assert "§ TRAINED ON THE CPU" in about(runs).text()
    runs[0] |= {"hardware": "a GPU", "fell_back": False}
    assert [about(runs).label(name) for name in "ab"] == ["A", "B §"]


@pytest.mark.parametrize("tests", [1, 3, 45, 55])
def test_the_fewest_subjects_are_the_first_that_can_be_significant(tests):
    needed = statistics.fewest_subjects(tests)
    best = [tests * statistics.wilcoxon(np.arange(1.0, n + 1)) for n in (needed - 1, needed)]
    assert best[0] >= statistics.ALPHA > best[1]


def test_failed_masks_and_too_few_subjects_are_said(tmp_path, monkeypatch):
    rows = [
        {"model": model, "resolution": 32, "repeat": 0, "subject": subject, "artifacts": "noise"}
        | {"mse": 0.1, "psnr": 20 + place, "ssim": 0.5, "dice_gain": 0.0, "dice_floor": 1}
        | {"bet_failed": model == "b"}
        for place, model in enumerate(["uncorrected", "a", "b"])
        for subject in "pqr"
    ]
    pd.DataFrame(rows).to_csv(metrics := tmp_path / "metrics.tsv", sep="\t")
    write_statistics(
        metrics, about(), *(tmp_path / f"{n}.tsv" for n in ("ranks", "pairs", "claim"))
    )
    pairs = read_tsv(tmp_path / "pairs.tsv")
    assert {r["verdict"] for r in pairs if r["measure"] == "psnr"} == {"too few subjects to tell"}
    ranks = [r for r in read_tsv(tmp_path / "ranks.tsv") if r["measure"] == "dice_gain"]
    assert [r["model"] for r in ranks if r["mean"] == "nan"] == ["b"]
    footers, figure = [], figure7.figure
    monkeypatch.setattr(
        figure7, "figure", lambda *given: footers.append(given[2]) or figure(*given)
    )
    figure7.draw_figure7(metrics, metrics, about(), tmp_path / "figure7.pdf")
    for text in (footers[0], (tmp_path / "ranks.html").read_text()):
        assert "BET FAILED on all corrupted draws of B (S = 32)" in text
        assert "TOO FEW SUBJECTS: with 3" in text
