"""What the Slurm profile and a workstation's GPUs make the jobs ask for."""

import re
from dataclasses import asdict

import pytest
from support import pretend_gpus, small_recipe

from mrmend.core.config import PIPELINE, read_config
from mrmend.runtime.allocation import Allocation
from mrmend.study.forecast import sentence
from mrmend.study.layout import Study
from mrmend.study.resources import on_attempt, trainings_at_once
from mrmend.study.settings import resolve
from mrmend.study.sizes import Sizes
from mrmend.training.counting import count


def requests(output):
    """The resources and threads of each rule's jobs."""
    jobs = {}
    for name, text in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE):
        asked = re.findall(r"\b(mem_mb|runtime|gpu|nodes|threads|size|model)(?:=|: )(\w+)", text)
        jobs.setdefault(name, []).append({k: int(v) if v.isdigit() else v for k, v in asked})
    return jobs


def test_the_profile_asks_for_gpus_only_where_they_are_used(tmp_path, snakemake):
    (tmp_path / "ADNI").mkdir()
    (tmp_path / "ADNI/sub-01_T1w.nii").touch()
    (tmp_path / "site").mkdir()
    arguments = ("-n", "--cores", 64, "--configfile", "config/paper.yaml", "--config", "data=ADNI")
    jobs = requests(snakemake(tmp_path, "--profile", without_conda(tmp_path), *arguments)[0])
    assert {name for name in jobs if jobs[name][0].get("gpu")} == {"train", "reconstruct"}
    assert all({"mem_mb", "runtime"} <= set(jobs[name][0]) for name in set(jobs) - {"all"})
    train = {(job["model"], job["size"]): job for job in jobs["train"]}
    assert train["g2l", 128]["mem_mb"] < train["g2l", 256]["mem_mb"] < train["vnet", 256]["mem_mb"]
    assert max(job["runtime"] for job in train.values()) == 1440
    assert {(job["threads"], job["nodes"]) for job in train.values()} == {(4, 1)}
    loading = {(job["model"], job["size"]): job["mem_mb"] for job in jobs["reconstruct"]}
    assert train["unet", 128]["mem_mb"] > loading["unet", 128] > 2 * 3100  # Its weights, twice.
    assert [on_attempt(100, attempt) for attempt in (1, 2, 3)] == [100, 200, 400]


def test_a_paper_sized_run_on_two_cores_is_said_to_take_months(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ADNI").mkdir()
    (tmp_path / "ADNI/sub-01_T1w.nii").touch()
    study = Study(resolve(read_config(PIPELINE / "config/paper.yaml") | {"data": "ADNI"}))
    jobs, sizes = [("train", {"model": "unet", "size": "128"})], Sizes(study)
    assert sizes.of(("unet", 128, 0))[1].parameters == pytest.approx(811.6e6, rel=1e-3)
    said = sentence(jobs, study, sizes, Allocation(2, 0, False))
    assert re.search(r"about \d{3} days on 2 CPU cores", said)


def test_a_convolutions_size_is_counted_as_its_closed_form():
    arguments = {"in_channels": 1, "out_channels": 5, "kernel_size": 3, "padding": 1}
    recipe = asdict(small_recipe("unet", network="torch.nn:Conv3d", arguments=arguments))
    assert count(recipe) == (5 * 27 + 5, 4 * 32**3, 2 * 5 * 27 * 32**3)


def without_conda(folder):
    profile = (PIPELINE / "config/slurm/config.yaml").read_text()
    assert "software-deployment-method: conda" in profile
    (folder / "site/config.yaml").write_text(profile.replace("software-deployment", "#"))
    return folder / "site"


@pytest.mark.parametrize(
    ("device", "steps", "expected"),
    [("auto", 80, (1, 2)), ("cpu", 2000, (None, 8)), ("cpu", 80, (None, 4))],
)
def test_a_workstations_gpus_share_its_cores(device, steps, expected, tmp_path, snakemake):
    machine = pretend_gpus(tmp_path, "0,1,2,3")
    settings = ("--config", f"device={device}", f"steps={steps}")
    output, _ = snakemake(tmp_path, "-n", "--cores", 8, *settings, **machine)
    assert {(job.get("gpu"), job["threads"]) for job in requests(output)["train"]} == {expected}


def test_a_trial_of_one_step_does_not_put_two_large_networks_into_memory():
    trial = {"steps": 1, "minutes": None}
    assert [trainings_at_once(trial | {"resolutions": [side]}, 9) for side in (64, 128)] == [2, 1]


def test_the_workflow_starts_a_worker_for_a_second_gpu(tmp_path, snakemake):
    """With GPUs that torch cannot use, both processes take the CPU, and the table says so."""
    machine = pretend_gpus(tmp_path, "98,99")
    study = "models=unet resolutions=32 steps=2 demo_subjects=3 gpus=2".split()  # noqa: SIM905
    table = tmp_path / "results/tables/training.tsv"
    arguments = (table.relative_to(tmp_path), "--config", *study, "training={accumulation: 2}")
    output, _ = snakemake(tmp_path, *arguments, **machine)
    assert re.search(r"of which 1 train: up to about \d+ minutes on 2 GPUs", output)
    assert "× 2\tTrue" in table.read_text()
