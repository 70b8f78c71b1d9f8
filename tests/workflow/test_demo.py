"""The whole workflow on synthetic heads, with the example network of docs/models.md."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from mrmend.artifacts import NAMES
from mrmend.core.config import PIPELINE
from mrmend.evaluation.tables import read_table
from mrmend.scans.io import read_volume

pytestmark = pytest.mark.xdist_group("demo")
COLUMNS = (
    "model resolution repeat subject scan draw artifacts "
    "mse psnr psnr_head ssim dice dice_gain bet_failed"
)


@pytest.fixture(scope="module")
def study(tmp_path_factory, snakemake):
    folder = tmp_path_factory.mktemp("my study (1)")
    page = (PIPELINE / "docs" / "models.md").read_text().partition("## Your own network")[2]
    code, config = (
        re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "yaml")
    )
    (folder / "tiny.py").write_text(code)
    settings = yaml.safe_load(config) | {"resolutions": [32], "steps": 12}
    settings |= {"demo_subjects": 9, "draws": 3}
    settings |= {
        "models": ["g2l", "tiny"],
        "repeats": 2,
        "kspace": {"steps": 8, "accelerations": [4], "methods": ["zero-filled", "gvtrans"]},
        "tuning": {"rates": [1e-3, 1e-2], "share": 0.25},
    }
    (folder / "mine.yaml").write_text(yaml.safe_dump(settings))
    output, _ = snakemake(folder, "--configfile", "mine.yaml")
    return folder, output


def test_the_demo_goes_through_conversion_and_needs_no_cores(study):
    folder, output = study
    assert "9 scans converted, 3 skipped" in output
    assert "Provided cores" in output
    assert read_table(folder / "results/split.tsv").columns.tolist() == ["subject", "scan", "split"]
    assert "synthetic" in (folder / "results/tables/psnr.tex").read_text()
    assert read_table(folder / "results/tables/cohort.tsv").scans.sum() == 9


def test_metrics_have_one_row_a_draw_of_the_test_subjects(study):
    metrics, split = (read_table(study[0] / f"results/{name}.tsv") for name in ("metrics", "split"))
    tested = split[split.split == "test"]
    assert metrics.columns.tolist() == COLUMNS.split()
    assert set(metrics.scan) == set(tested.scan)
    runs = {("uncorrected", 0), ("g2l", 0), ("g2l", 1), ("tiny", 0), ("tiny", 1)}
    assert metrics.groupby(["model", "repeat"]).size().to_dict() == dict.fromkeys(
        runs, 3 * len(tested)
    )
    assert (metrics.groupby(["scan", "draw"]).artifacts.nunique() == 1).all()
    inputs = metrics[metrics.model == "uncorrected"].set_index(["scan", "draw"])
    assert (inputs[inputs.artifacts == "none"][["mse", "psnr", "dice"]] == [0, 60, 1]).all(
        axis=None
    )
    before = inputs.dice.loc[pd.MultiIndex.from_frame(metrics[["scan", "draw"]])].to_numpy()
    np.testing.assert_allclose(metrics.dice_gain, metrics.dice - before, atol=1e-7)
    assert metrics[metrics.model == "g2l"].groupby("repeat").mse.mean().nunique() == 2
    assert set(read_table(study[0] / "results/single_artifacts.tsv").artifacts) == set(NAMES)


def test_scores_are_scikit_images_on_the_stored_volumes(study):
    folder = study[0]
    metrics = read_table(folder / "results/metrics.tsv").set_index(
        ["model", "repeat", "scan", "draw"]
    )
    (manifest,) = folder.glob("work/*/jobs-*/reconstruct/g2l-32-1-*.json")
    for draw in (draw for draw in json.loads(manifest.read_text()) if not draw["alone"]):
        clean, output = (read_volume(folder / draw[key]).voxels for key in ("clean", "volume"))
        row = metrics.loc["g2l", 1, draw["scan"], draw["draw"]]
        assert row.psnr == pytest.approx(
            peak_signal_noise_ratio(clean, output, data_range=1), abs=1e-4
        )
        assert row.ssim == pytest.approx(
            structural_similarity(clean, output, data_range=1), abs=1e-4
        )


def test_the_users_network_is_tuned_and_costed(study):
    rates, costs = (
        read_table(study[0] / f"results/{n}.tsv") for n in ("learning_rates", "tables/training")
    )
    best = rates.loc[rates.validation_psnr.idxmax()]
    assert (set(rates.model), best.chosen) == ({"tiny"}, True)
    tiny = costs[costs.model == "tiny"]
    assert (
        tiny[["learning_rate", "samples", "input_skip"]].to_numpy().tolist()
        == [[best.learning_rate, 12, True]] * 2
    )


def test_the_run_is_recorded_and_k_space_is_scored(study):
    record = json.loads(min((study[0] / "results/provenance").iterdir()).read_text())
    assert (record["seed"], record["config"]["steps"]) == (0, 12)
    assert record["packages"]["numpy"] == np.__version__
    slices = read_table(study[0] / "results/kspace.tsv")
    assert set(slices.contrast) == {"T1", "T2"}
    assert slices.psnr.between(5, 60).all()


def test_a_bare_second_run_remembers_the_study_and_does_nothing(study, snakemake):
    output, jobs = snakemake(study[0])
    assert "Continuing this folder's study" in output
    assert not jobs


def test_changing_one_model_reruns_it_and_what_follows(study, snakemake):
    _, jobs = snakemake(
        study[0], "-n", "results/figure7.pdf", "--config", "networks={g2l: {layers: 3}}"
    )
    stages = dict.fromkeys(("train", "reconstruct", "strip", "score"), 2)
    assert jobs == stages | {"tabulate_metrics": 1, "tabulate_measures": 1, "draw_figure7": 1}
    assert not snakemake(study[0], "-n")[1]  # A dry run is not remembered.


def test_the_report_is_one_offline_page_with_every_figure(study, snakemake):
    snakemake(study[0], "--report", "report.html")
    page = (study[0] / "report.html").read_text()
    assert not re.search(r'<(script|link|img)[^>]+(src|href)="https?://', page)
    for figure in (study[0] / "results").glob("*.png"):
        assert base64.b64encode(figure.read_bytes()).decode() in page, figure
    assert "beat shifted windows" in page
    assert "repairs.pdf" in page
    assert str(study[0]) not in page


def test_lost_volumes_are_rebuilt_and_nothing_costly_is_redone(study, snakemake):
    folder = study[0]
    metrics = (folder / "results/metrics.tsv").read_text()
    lost = [
        next(folder.glob(f"work/*/{p}"))
        for p in ("corrupted-*/*_noise.nii", "reconstructed/g2l*/*/*/*_bias.nii")
    ]
    for path in [*lost, folder / "results/metrics.tsv"]:
        path.unlink()
    for manifest in folder.glob("work/*/jobs-*/*/g2l-32-0-*.json"):
        manifest.unlink()
    kept = {
        p: p.stat().st_mtime_ns
        for kind in ("nii", "safetensors")
        for p in folder.glob(f"work/**/*.{kind}")
    }
    output, _ = snakemake(folder, "results/metrics.tsv")
    assert "already trained" in output
    assert all(path.exists() for path in lost)
    assert (folder / "results/metrics.tsv").read_text() == metrics
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
