"""One study, run from a wheel outside the checkout: killed, pruned, reinstalled and upgraded."""

import os
import signal
import subprocess
import sys
import time
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from support import read_tsv

from mrmend.core.config import PIPELINE

pytestmark = pytest.mark.xdist_group("installed")
TARGETS = ("results/figure6.pdf", "results/figure7.pdf")
SETTINGS = "data=demo models=unet resolutions=32 steps=10 demo_subjects=4 draws=2 keep=figures"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (wheel,) = WheelBuilder(str(PIPELINE)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory, site, snakemake):
    """Gives the folder, and a function that runs the installed workflow there."""
    folder, arguments = tmp_path_factory.mktemp("study"), [*TARGETS, "--config", *SETTINGS.split()]

    def run(*arguments, **options):
        return snakemake(folder, *arguments, PYTHONPATH=str(site), **options)

    with subprocess.Popen(
        [sys.executable, "-c", "from mrmend.cli import main; main()", "run", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as first:
        while not any(folder.glob("work/*/models/*/*/.lock")):
            assert first.poll() is None
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGSTOP)  # A run that is still alive keeps its lock.
        assert "cannot be locked" in run(*arguments, status=1)[0]
        os.killpg(first.pid, signal.SIGKILL)
    assert any(folder.glob(".snakemake/locks/*"))
    run(*arguments)
    return folder, run


def test_after_a_kill_the_same_command_finishes(study, site):
    folder, run = study
    assert {row["model"] for row in read_tsv(folder / "results/metrics.tsv")} == {
        "uncorrected",
        "unet",
    }
    assert (site / "mrmend/weights/mend.safetensors").stat().st_size < 10**7
    assert not run(*TARGETS)[1]


def test_only_the_figures_volumes_are_kept(study):
    folder, run = study
    scans = {row["scan"] for row in read_tsv(folder / "results/metrics.tsv")}
    assert 0 < len(list(folder.glob("work/*/reconstructed/**/*.nii"))) <= 2 * len(scans)
    assert set(run("results/masks.pdf")[1]) == {"draw_masks"}


def test_reinstalling_reruns_nothing(study, site):
    for path in site.rglob("*.py"):
        os.utime(path, (time.time() + 60,) * 2)
    assert not study[1](*TARGETS)[1]


def revise(site, revisions):
    registry = site / "mrmend/networks/registry.py"
    registry.write_text(
        f"{registry.read_text()}\nimport dataclasses\nREGISTRY['unet'] = "
        f"dataclasses.replace(REGISTRY['unet'], revisions=Revisions({revisions}))\n"
    )


def test_edited_code_reruns_nothing_until_a_revision_says_so(study, site):
    (folder, run), network = study, site / "mrmend/networks/unet.py"
    network.write_text(network.read_text() + "\nUPGRADED = True\n")
    assert not run(*TARGETS)[1]
    revise(site, "inference=99")
    jobs = run("results/metrics.tsv")[1]
    assert (jobs["train"], jobs["reconstruct"]) == (0, 1)
    assert len(list(folder.glob("work/*/reconstructed/unet-*"))) == 2


def test_an_upgrade_that_changes_a_finished_model_stops_the_run(study, site):
    _, run = study
    revise(site, "training=99")
    output, jobs = run(*TARGETS, status=1)
    assert "finished models: unet" in output
    assert ("changed_code=keep" in output, jobs) == (True, {})
    assert run("-n", *TARGETS, "--config", "changed_code=retrain")[1]["train"] == 1
    output, _ = run("results/weights/unet-32-0.safetensors", "--config", "changed_code=keep")
    assert "already trained" in output
