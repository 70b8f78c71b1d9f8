"""The tutorial's study, and the example parts of docs/methods.md, on small synthetic heads."""

import re

import numpy as np
import pytest
import yaml
from scipy import ndimage
from tar_server import bucket
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mrmend.core.config import PIPELINE
from mrmend.core.files import read_json
from mrmend.evaluation.tables import read_table
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume

pytestmark = pytest.mark.xdist_group("test sets")
TARGETS = [
    "results/transfer.pdf",
    "results/test_sets/other_site/metrics.tsv",
    "results/tables/focus.tsv",
    "results/test_sets/moved/figure7.pdf",
]
NOISE = 20.0  # Of the moved scan.


def example(page, after=""):
    text = (PIPELINE / "docs" / page).read_text().partition(after or "\n")[2]
    code, config = (re.search(rf"```{k}\n(.*?)```", text, re.DOTALL)[1] for k in ("python", "yaml"))
    return code, yaml.safe_load(config)


def moved_pair(folder):
    """The still scan lies elsewhere, in another order of axes, and under another coil."""
    head = phantom(20, voxel_mm=4)[0]
    voxels = ndimage.gaussian_filter(head.voxels.astype("f4"), 0.7)
    noise = np.random.default_rng(0).normal(0, NOISE, voxels.shape)
    shading = np.exp(np.linspace(-0.1, 0.1, voxels.shape[2], dtype="f4"))
    elsewhere = ndimage.shift(3 * voxels * shading, (0, 1, -2), order=0).transpose(2, 0, 1)
    scans = {
        "headmotion1": Volume(np.abs(voxels + noise).astype("f4"), head.affine),
        "standard": Volume(elsewhere, head.affine[:, [2, 0, 1, 3]]),
    }
    for kind, scan in scans.items():
        write_volume(folder / f"{kind}.nii.gz", scan)
    name = "ds/sub-9/anat/sub-9_acq-{}_T1w.nii.gz"
    return {name.format(kind): (folder / f"{kind}.nii.gz").read_bytes() for kind in scans}


@pytest.fixture(scope="module")
def study(tmp_path_factory, snakemake):
    folder = tmp_path_factory.mktemp("tutorial")
    method, settings = example("tutorial.md")
    parts, more = example("methods.md", "## Your own loss")
    (folder / "mine.py").write_text(method)
    (folder / "parts.py").write_text(parts)
    for seed in range(4):
        write_volume(folder / f"scans/sub-{seed}_T1w.nii.gz", phantom(seed, voxel_mm=8)[0])
    for name, seed in (("new", 7), ("known", 0)):
        write_volume(folder / f"other_scans/sub-{name}_T1w.nii.gz", phantom(seed, voxel_mm=8)[0])
    settings |= more | {"resolutions": [32], "steps": 3, "draws": 3, "folds": 2}
    settings |= {"models": ["mine", "unet_skip"]}
    settings["training"] |= {"validations": 1, "validation_draws": 1}
    settings["artifacts"]["dropout"]["probability"] = 1
    settings["test_sets"]["other_site"] |= settings["test_sets"].pop("physical")
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    with bucket(moved_pair(folder)) as (url, _):
        given = ("--configfile", "study.yaml", "--config", f"mrart_url={url}/ds")
        snakemake(folder, "--until", "download_mrart", *given)
    (pairs,) = folder.glob("work/mrart-*/download/pairs.tsv")  # As a table, it has only one shard.
    moved = f"test_sets={{moved: {{pairs: '{pairs}'}}}}"
    output, _ = snakemake(folder, *TARGETS, "--config", moved)
    return folder, output


def table(study, name):
    return read_table(study[0] / f"results/{name}.tsv")


def test_each_subject_is_scored_once_by_the_fold_that_left_it_out(study):
    metrics, split = table(study, "metrics"), table(study, "split")
    assert metrics.groupby(["model", "subject"]).size().tolist() == [3] * 12
    tested = split[split.split == "test"]
    for fold in range(2):
        (manifest,) = study[0].glob(f"work/*/jobs-*/reconstruct/unet_skip-32-{fold}-*.json")
        subjects = {draw["subject"] for draw in read_json(manifest)}
        assert subjects == set(tested[tested.fold == fold].subject)


def test_another_site_has_its_style_and_loses_a_head_that_was_trained_on(study):
    metrics = table(study, "test_sets/other_site/metrics")
    assert metrics.columns.tolist() == table(study, "metrics").columns.tolist()
    assert set(metrics.subject) == {"sub-new"}
    assert "the study trains on them: sub-known" in study[1]
    (manifest,) = study[0].glob("work/*/jobs-*/test_sets/other_site-*/corrupt/*.json")
    applied = [each for draw in read_json(manifest) for each in draw["applied"]]
    assert {each.get("style") for each in applied if each["name"] != "dropout"} == {"scanner"}
    assert "scanner style" in (study[0] / "results/tables/transfer.html").read_text()


def test_a_real_pair_is_registered_so_that_only_its_noise_is_left(study):
    metrics = table(study, "test_sets/moved/metrics").set_index("model")
    white_matter = np.percentile(phantom(20, voxel_mm=4)[0].voxels[phantom(20, voxel_mm=4)[1]], 99)
    assert metrics.psnr["uncorrected"] == pytest.approx(20 * np.log10(white_matter / NOISE), abs=1)
    assert metrics.psnr_head["uncorrected"] == pytest.approx(metrics.psnr["uncorrected"], abs=3)
    gains = table(study, "tables/transfer").set_index(["test_set", "model"]).gain["moved"]
    assert gains["mine"] == pytest.approx(metrics.psnr["mine"] - metrics.psnr["uncorrected"])
    assert "plain smoothing" in gains


def test_the_own_artifact_and_measure_reach_the_tables(study):
    assert table(study, "metrics").artifacts.str.endswith("dropout").all()
    assert "dropout" in set(table(study, "single_artifacts").artifacts)
    means = table(study, "measures").groupby("model").worst.mean()
    focus = table(study, "tables/focus").query("measure == 'worst'").set_index("versus")
    assert set(focus.model) == {"mine"}
    assert focus.difference["unet_skip"] == pytest.approx(
        means["mine"] - means["unet_skip"], abs=1e-6
    )


def test_tensorboard_reads_the_curve(study):
    events = EventAccumulator(str(study[0] / "results/tensorboard/unet_skip-32-1")).Reload()
    assert [event.step for event in events.Tensors("training/loss")] == [1, 2, 3]


def test_an_edit_rescores_that_method_alone_and_a_new_set_trains_nothing(study, snakemake):
    method = study[0] / "mine.py"
    method.write_text(method.read_text().replace("3", "5"))
    output, jobs = snakemake(study[0], "-n", *TARGETS, "--config", "test_sets={new: {strength: 2}}")
    assert (jobs["reconstruct"], jobs["train"]) == (3 + 3, 0)
    redone = re.findall(r"wildcards: within=((?!test_sets/new).*), model=(\w+)", output)
    assert {model for _, model in redone} == {"mine"}


def test_methods_alone_score_t2s_and_a_head_that_shipped_has_seen_is_marked(
    study, snakemake, tmp_path
):
    """No model trains, and `keep: figures` leaves what Figure 6 needs."""
    for seed, name in enumerate(("IXI012", "IXI013", "IXI014")):
        for suffix, other in (("T1w", 0), ("T2w", 10)):
            head = phantom(seed + other, voxel_mm=8)[0]
            write_volume(tmp_path / f"scans/sub-{name}_{suffix}.nii.gz", head)
    weights = next(study[0].glob("work/*/models/unet_skip-*/*/weights.safetensors"))
    own = {"copy": {"command": "cp {input} {output}"}, "earlier": {"weights": str(weights)}}
    settings = {"data": "scans", "resolutions": [32], "contrast": "T2w", "keep": "figures"}
    settings |= {"models": ["shipped", *own], "methods": own, "single_artifacts": False, "draws": 3}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings))
    targets = ["results/tables/psnr.html", "results/figure6.pdf"]
    _, jobs = snakemake(tmp_path, *targets, "--configfile", "study.yaml")
    assert (jobs["train"], jobs["prune"]) == (0, 3)
    rows = read_table(tmp_path / "results/measures.tsv").set_index("model")
    assert rows.scan.str.endswith("T2w").all()
    assert (rows.psnr_gain["copy"] == 0).all()
    assert (rows.psnr_gain["earlier"] != 0).any()
    assert set(rows.index[rows.seen]) == {"shipped"}
    assert "have seen" in (tmp_path / "results/tables/psnr.html").read_text()
    assert not (tmp_path / "results/single_artifacts.tsv").exists()
