"""Studies that earlier releases really ran, from this repository's history, opened today."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from support import SMALL, read_tsv, small_recipe

from mrmend.cohorts.demo import dicom_series
from mrmend.core.config import PIPELINE
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
from mrmend.training.loop import Run

pytestmark = pytest.mark.xdist_group("released")
OWN_NETWORK = """from torch import nn
class Tiny(nn.Conv3d):
    def __init__(self):
        super().__init__(1, 1, 3, padding=1)
"""


def release(commit, folder):
    archive = subprocess.run(["git", "-C", PIPELINE, "archive", commit], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy's history lacks {commit}")
    folder.mkdir()
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    shim = (PIPELINE / "src/mrmend/networks/monai_parts.py").read_text()
    for path in folder.glob("src/mrmend/networks/*.py"):  # So that MONAI loads under today's torch.
        if "from monai" in (text := path.read_text()):
            path.write_text(shim + text)
    return str(folder / "src")


def write_scans(folder):
    """Two people have two visits each, and one is known by a DICOM patient id."""
    for index, name in enumerate(["p1_bl", "p1_m12", "p2_bl", "p2_m12"]):
        write_volume(folder / f"{name}.nii.gz", phantom(index, voxel_mm=8)[0])
    (folder / "series").mkdir()
    for number, content in enumerate(dicom_series(phantom(4, 8)[0], "MRN123", "MPRAGE", "1")):
        (folder / "series" / f"{number}.dcm").write_bytes(content)


@pytest.mark.parametrize(
    ("commit", "models"),
    [("75f3ccc", ["g2l", "tiny"]), ("71f7e00", [*SMALL, "tiny"])],
    ids=["0.1.0", "0.3.0"],
)
def test_a_stored_study_keeps_its_weights_subjects_and_scores(tmp_path, snakemake, commit, models):
    source, old, new = release(commit, tmp_path / "release"), tmp_path / "old", tmp_path / "new"
    write_scans(old / "scans")
    (old / "own.py").write_text(OWN_NETWORK)
    networks = {name: SMALL[name] for name in models[:-1]}
    networks["tiny"] = {"class": "own:Tiny", "learning_rate": 0.01}
    settings = {"data": "scans", "models": models, "resolutions": [32], "steps": 2, "draws": 1}
    training = {"validations": 1, "validation_draws": 1}
    config = json.dumps(settings | {"networks": networks, "training": training})
    (old / "study.json").write_text(config)
    tables = ["results/metrics.tsv", "results/split.tsv"]
    snakemake(old, *tables, "--configfile", "study.json", PYTHONPATH=source)
    before = [read_tsv(old / table) for table in tables]

    shutil.move(old, new)
    (store,) = new.glob("work/*/models/g2l-*")
    store.rename(store.with_name("g2l-32-0123456789"))  # As another Python would have named it.
    shutil.rmtree(*new.glob("work/*/reconstructed"))  # So that today's code makes every volume.
    weights = set(new.glob("work/**/weights.safetensors"))
    output, _ = snakemake(new, *tables)
    assert output.count("already trained") == len(models) == len(weights)
    assert "could be visits of one person" in output
    assert set(new.glob("work/**/weights.safetensors")) == set(weights)
    metrics, split = (read_tsv(new / table) for table in tables)
    assert split == before[1]
    for column in ("psnr", "ssim", "dice"):
        scores = ([float(row[column]) for row in rows] for rows in (metrics, before[0]))
        np.testing.assert_allclose(*scores, atol=1e-3)


@pytest.mark.parametrize("model", ["cyclegan", "bicyclegan", "mend"])
def test_a_checkpoint_of_format_1_resumes_under_todays_names(tmp_path, conformed, model):
    recipe, source = small_recipe(model, mixed_precision=False), release("71f7e00", tmp_path / "r")
    code = (
        "import json, pathlib, sys; from mrmend.training import loop, recipe\n"
        "given, scans, folder = json.loads(sys.argv[1])\n"
        "run = loop.Run('', recipe.Recipe(**given), scans, pathlib.Path(folder))\n"
        "run.step(0, 1e-3); run._checkpoint(); print([run.step(n, 1e-3) for n in (1, 2)])"
    )
    command = [sys.executable, "-c", code, json.dumps([asdict(recipe), conformed, str(tmp_path)])]
    expected = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source})
    run = Run(model, recipe, conformed, tmp_path)
    next(run.batches)
    np.testing.assert_allclose([run.step(n, 1e-3) for n in (1, 2)], json.loads(expected), rtol=5e-3)
