import tomllib

import pytest
from packaging.requirements import Requirement

from mrmend.core.config import PIPELINE, read_config

PROJECT = tomllib.loads((PIPELINE / "pyproject.toml").read_text())["project"]
NEEDED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
LAUNCHER_ONLY = {"snakemake-executor-plugin-slurm"}


def pins(name):
    *conda, pip = read_config(PIPELINE / "envs" / f"{name}.yaml")["dependencies"]
    torch = [line.replace("pytorch-cpu", "torch=") for line in conda if "pytorch" in line]
    return dict(line.split("==") for line in [*torch, *pip["pip"]])


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_an_environment_pins_all_that_the_package_needs(name):
    assert set(pins(name)) == set(NEEDED) - LAUNCHER_ONLY
    assert all(version in NEEDED[package] for package, version in pins(name).items())


def test_the_environments_agree():
    assert pins("fsl").items() <= pins("cpu").items() == pins("cuda").items()
