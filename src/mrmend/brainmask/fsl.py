"""FSL's BET, through nipype."""

import logging
import os
import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from mrmend.core.errors import MrmendError, PassingError, UnusableScanError
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume

_HELPERS = ("bet2", "remove_ext", "imtest")
_KILLED = re.compile(r"Return code: (-9|-15|137|143)\b|Killed|bad_alloc")


def fsl_folder() -> Path:
    """FSLDIR: as set, or else the prefix that `bet` is installed in, as in a conda environment."""
    bet = shutil.which("bet")
    if bet is None:
        raise MrmendError(
            "The `fsl` engine needs FSL's `bet` on PATH, and there is none. Install FSL, run the "
            "workflow with --use-conda, or choose the `builtin` engine."
        )
    folder = Path(os.environ.get("FSLDIR") or Path(bet).absolute().parents[1])
    if missing := [name for name in _HELPERS if not (folder / "bin" / name).exists()]:
        raise MrmendError(
            f"FSL's `bet` needs {', '.join(missing)} in $FSLDIR/bin, which is {folder / 'bin'}. "
            "Set FSLDIR, or install fsl-bet2 and fsl-avwutils."
        )
    return folder


def brain_mask(scan: Volume, fraction: float) -> np.ndarray:
    """A boolean mask on the scan's grid, from `bet -f fraction`."""
    environment = {"FSLDIR": str(fsl_folder())}
    os.environ["NIPYPE_NO_ET"] = "1"  # Or nipype reports its use to a server.
    from nipype.interfaces.fsl import BET, FSLCommand

    class Bet(BET):
        _run_interface = FSLCommand._run_interface  # BET's own takes a warning for a failure.

    for name in ("nipype", "nipype.interface"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # `bet` succeeds and writes nothing if a path has a space, or if x.nii lies beside x.nii.gz.
    parent = tempfile.gettempdir() if " " not in tempfile.gettempdir() else "/tmp"
    with tempfile.TemporaryDirectory(prefix="bet", dir=parent) as scratch, chdir(scratch):
        write_volume("in.nii", scan)
        bet = Bet(in_file="in.nii", out_file="out.nii.gz", frac=fraction, mask=True)
        bet.inputs.output_type = "NIFTI_GZ"
        bet.inputs.environ.update(environment)
        try:
            said = bet.run().runtime.stderr
        except (RuntimeError, OSError) as error:
            detail = " ".join(str(error).split())[-300:]
            kind = PassingError if _KILLED.search(detail) else UnusableScanError
            raise kind(f"FSL BET failed: {detail}") from error
        if not Path("out_mask.nii.gz").exists():
            detail = f": {' '.join(said.split())[-300:]}" if said else ""
            raise UnusableScanError(f"FSL BET reported success, but wrote no mask{detail}")
        mask = read_volume("out_mask.nii.gz").voxels > 0
    if mask.shape != scan.voxels.shape:
        raise UnusableScanError("FSL BET's mask is not on the grid of its input")
    return mask
