"""`mrmend corrupt`."""

import logging
from dataclasses import replace
from pathlib import Path

import torch

from mrmend.artifacts import DEFAULTS, corrupt
from mrmend.artifacts.settings import choose, label
from mrmend.core.errors import MrmendError
from mrmend.core.geometry import contiguous
from mrmend.core.head import intensity_scale
from mrmend.core.ownership import read_own_json, write_sealed_json
from mrmend.scans.formats import stem
from mrmend.scans.io import check_output, write_volume
from mrmend.scans.reader import read_input

logger = logging.getLogger(__name__)


def corrupt_file(source: Path, output: Path, seed: int, only: list[str] | None, style: str) -> None:
    """Corrupt a scan on its own grid and scale, and record the parameters beside the output.

    Strengths assume bright tissue at 1 and RAS axes, so the result does not depend on how the
    scan was stored.
    """
    names = choose(seed % 2**64, DEFAULTS, only, style)
    check_output(output, source)
    parameters = output.with_name(f"{stem(output.name)}_artifacts.json")
    if parameters.exists() and read_own_json(parameters, released_key="intensity_scale") is None:
        raise MrmendError(f"'{parameters}' is not mrmend's, and would be lost. Rename the output.")
    scan = replace(read_input(source), description="")
    ras = scan.to_ras()
    voxels, scale = contiguous(ras.voxels), intensity_scale(ras.voxels)
    volume, brain = torch.from_numpy(voxels / scale), None
    if "stripping" in names:
        from mrmend.brainmask.strip import strip  # numba is slow to import.

        brain = torch.from_numpy(contiguous(strip(ras).voxels))
    result, applied = corrupt(volume, ras.spacing, seed, names, style=style, brain=brain)
    write_volume(output, scan.from_ras(result.numpy() * scale if applied else voxels))
    record = {"seed": seed, "intensity_scale": scale, "artifacts": applied}
    write_sealed_json(parameters, record)
    hint = "" if applied else " (as in a third of draws: try another --seed, or --only)"
    logger.info("Wrote %s. Artifacts: %s%s", output, label(names), hint)
