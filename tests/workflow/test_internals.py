"""Each of Snakemake's internals that common.smk leans on, tested by what it makes happen."""

import json
import os
import re
from types import SimpleNamespace

import pytest
from support import pretend_gpus

from mrmend.core.config import PIPELINE

PROBE = f"""include: "{PIPELINE}/workflow/rules/common.smk"
rule probe:
    output: "seen.json"
    threads: 64
    resources: gpu=allocation.gpus(1)
    params: moving=download
    run:
        seen = dict(threads=threads, cores=allocation.cores, gpus=allocation.gpu_count)
        seen |= dict(strict=allocation.strict, conda=USES_CONDA, environment=ENVIRONMENT)
        seen |= dict(main=workflow.is_main_process, study=session.is_a_study, bet=BET_ENVIRONMENT)
        print(__import__("json").dumps(seen), file=open(output[0], "w"), flush=True)
"""


@pytest.fixture
def probe(tmp_path, snakemake):
    """Run one job that reports what common.smk decided."""
    (tmp_path / "Snakefile").write_text(PROBE)

    def run(*arguments, **environment):
        output, _ = snakemake(tmp_path, "--snakefile", "Snakefile", *arguments, **environment)
        return SimpleNamespace(**json.loads((tmp_path / "seen.json").read_text()), output=output)

    return run


def test_with_no_cores_given_the_scheduler_and_its_jobs_get_all(probe, tmp_path):
    """`resource_settings.cores`, `global_resources["_cores"]`, `is_main_process` and `basedir`."""
    seen, cores = probe("--config", "device=cpu"), len(os.sched_getaffinity(0))
    assert (seen.cores, seen.threads, seen.main, seen.conda) == (cores, cores, False, False)
    assert f"Provided cores: {cores}" in seen.output
    assert (seen.environment, seen.study) == (str(tmp_path / "envs/cpu.yaml"), False)


def test_granted_gpus_turn_cuda_on_and_a_config_file_makes_a_study(probe, tmp_path):
    """Reading `global_resources["gpu"]`, and `overwrite_configfiles`."""
    (tmp_path / "mine.yaml").write_text("seed: 1")
    seen = probe("--cores", 1, "--resources", "gpu=3", "--configfile", "mine.yaml")
    assert (seen.gpus, seen.strict, seen.study, seen.cores) == (3, True, True, 1)


def test_found_gpus_limit_the_scheduler(probe, tmp_path):
    """Setting `global_resources["gpu"]`. test_cluster.py covers `resource_settings.nodes`."""
    gpus = pretend_gpus(tmp_path, "0,1")
    assert re.search(r"Provided resources:.*gpu\D+2\b", probe("--cores", 1, **gpus).output)


def test_use_conda_is_noticed(tmp_path, snakemake):
    """`deployment_settings.deployment_method`."""
    (tmp_path / "Snakefile").write_text(f"{PROBE}print('conda:', USES_CONDA)\n")
    arguments = ("--snakefile", "Snakefile", "--list-rules", "--sdm", "conda")
    assert "conda: True" in snakemake(tmp_path, *arguments)[0]


def test_a_parameter_that_takes_output_may_change_without_a_rerun(probe, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        output = probe("--config", f"data={name}").output
    assert "Nothing to be done" in output


def test_a_sites_own_fsl_needs_no_environment_of_its_own(probe):
    seen = probe("--config", "bet_engine=fsl", "site_fsl=true")
    assert seen.bet == seen.environment
