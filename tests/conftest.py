import logging
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from pretend_cuda import pretending
from support import conformed_heads

from mrmend.cli import main
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_pretrained

torch.set_num_threads(1)  # Tests run side by side.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A `cuda` test gets a pretend device where there is no real one. Its fixtures do not."""
    pretend = item.get_closest_marker("cuda") and not torch.cuda.is_available()
    try:
        with pretending() if pretend else nullcontext():
            return (yield)
    finally:
        if pretend:
            load_pretrained.cache_clear()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MRMEND_TEST_DATA"):
        pytest.skip("MRMEND_TEST_DATA is not set")
    return Path(os.environ["MRMEND_TEST_DATA"])


@pytest.fixture(scope="session")
def head():
    """A synthetic head with 4 mm voxels, in RAS order."""
    volume, _ = phantom(0, voxel_mm=4)
    return Volume(volume.voxels.astype(np.float32), volume.affine)


@pytest.fixture(scope="session")
def conformed(tmp_path_factory):
    return conformed_heads(tmp_path_factory.mktemp("conformed"))


@pytest.fixture
def mrmend(monkeypatch, capsys):
    """Run the command line in this process. Gives the exit status and all that was printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mrmend", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def messages(caplog):
    caplog.set_level(logging.DEBUG, "mrmend")
    return caplog
