"""Whatever is scored, as one kind of function: from a corrupted volume to its repaired voxels.

A volume is a conformed cube; or else `native`, which is a real pair's scan on its own grid. Both
are in RAS order, with bright tissue near 1.
"""

import logging
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from nibabel import affines

from mrmend.core.errors import MrmendError, PassingError, UnusableScanError
from mrmend.core.files import Record, scratch_folder
from mrmend.core.geometry import CUBE_MM, apply_along, band_limited, interpolation_matrix
from mrmend.core.head import head_mask
from mrmend.core.plugins import check_result, load_function
from mrmend.networks.convolution import place
from mrmend.runtime import devices
from mrmend.scans.conform import conform_with_scale
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume
from mrmend.training.reconstruct import predict
from mrmend.training.weights import load_model

logger = logging.getLogger(__name__)

Method = Callable[[Volume, bool], np.ndarray]
_FAINTEST_NOISE = 1e-4  # A σ. Non-local means divides by it.
_N4_MM = 8.0  # The voxel size of N4's fit. At 4 mm, a whole head takes it half a minute.
_SHOWN = 1500  # Characters of a failed command's output.
_SAME_GRID_MM = 0.01


def load(entry: Record) -> Method:
    """`entry` has `weights`, `function` or `command`, as under `methods`; or `built_in`."""
    if "weights" in entry:
        return _network(entry["weights"], entry.get("class"))
    if "function" in entry:
        return partial(_call, entry["function"], load_function(entry["function"]))
    if "command" in entry:
        return partial(_run, entry["command"])
    return {"n4": _n4, "nlm": _nlm, "shipped": _shipped}[entry["built_in"]]


def _network(weights: str, own_class: str | None) -> Method:
    """On another grid than its own, only the network's correction is brought back."""
    (network, about), device = load_model(weights, own_class), devices.best_device()
    place(network, device)

    def apply(volume: Volume, native: bool) -> np.ndarray:
        voxels = volume.voxels
        grid = about["grid"] or ([CUBE_MM] * 3 if native else voxels.shape)
        if not native and voxels.shape == tuple(grid):
            return predict(network, voxels, device)
        if not native:
            cube = band_limited(voxels, grid)
            return voxels + band_limited(predict(network, cube, device) - cube, voxels.shape)
        seen, scale = conform_with_scale(volume, grid[0])
        change = scale * (predict(network, seen.voxels, device) - seen.voxels)
        steps, starts = affines.to_matvec(np.linalg.solve(seen.affine, volume.affine))
        for axis, side in enumerate(voxels.shape):
            places, step = starts[axis] + steps[axis, axis] * np.arange(side), steps[axis, axis]
            change = apply_along(interpolation_matrix(places, grid[0], max(1, step)), change, axis)
        return voxels + change

    return apply


def _call(path: str, function: Callable[..., object], volume: Volume, native: bool) -> np.ndarray:
    result = function(np.array(volume.voxels, order="C"), volume.spacing)
    check_result(path, result, volume.voxels.shape)
    return np.asarray(result.detach().cpu() if torch.is_tensor(result) else result, np.float32)


def _run(command: list[str], volume: Volume, native: bool) -> np.ndarray:
    """It gets a copy, under a name that tells nothing. No shell sees its arguments."""
    with scratch_folder(None) as folder:
        source, target = folder / "input.nii.gz", folder / "output.nii.gz"
        write_volume(source, volume)
        words = [
            w.replace("{input}", str(source)).replace("{output}", str(target)) for w in command
        ]
        try:
            run = subprocess.run(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except OSError as error:
            raise MrmendError(f"Cannot run '{command[0]}': {error.strerror}.") from error
        said = run.stdout.decode(errors="replace")[-_SHOWN:].strip()
        if run.returncode or not target.exists():
            how = f"ended with status {run.returncode}" if run.returncode else "wrote no {output}"
            raise MrmendError(f"The command '{command[0]}' {how}.\n{said}".strip())
        return _on_the_grid(command[0], target, volume)


def _on_the_grid(name: str, path: Path, volume: Volume) -> np.ndarray:
    try:
        result = read_volume(path).to_ras()
    except UnusableScanError as error:
        raise MrmendError(f"Cannot use what '{name}' wrote: {error}.") from error
    same_shape = result.voxels.shape == volume.voxels.shape
    if not (same_shape and np.allclose(result.affine, volume.affine, atol=_SAME_GRID_MM)):
        differs = "affine" if same_shape else "shape"
        raise MrmendError(
            f"'{name}' must keep its input's grid, but its output has another {differs}."
        )
    return result.voxels


def _n4(volume: Volume, native: bool) -> np.ndarray:
    """Fitted in the head. The field keeps the head's brightness, and its range outside it."""
    from mrmend.evaluation.classical import n4_log_field

    voxels = volume.voxels
    head = head_mask(voxels, volume.spacing) & (voxels > 0)
    field = n4_log_field(voxels, volume.spacing, head, _N4_MM)
    inside = field[head]
    return voxels / np.exp(field.clip(inside.min(), inside.max()) - inside.mean())


def _nlm(volume: Volume, native: bool) -> np.ndarray:
    """It is told the σ that Mend measures. A real scan's air may be blank, so its tissue tells."""
    from mrmend.evaluation.classical import non_local_means
    from mrmend.quality import noise

    voxels = torch.from_numpy(np.array(volume.voxels, order="C"))
    sigma, rician = noise.measure(voxels, volume.spacing)
    sigma = noise.in_calmest_tissue(voxels) if native else sigma
    if sigma < _FAINTEST_NOISE:
        return volume.voxels
    return non_local_means(volume.voxels, float(sigma), rician)


def _shipped(volume: Volume, native: bool) -> np.ndarray:
    """What `mrmend correct` does. A scan that it refuses has no score."""
    from mrmend.mend.scan import repair_scan

    try:
        return repair_scan(volume)[0].voxels
    except PassingError:
        raise
    except UnusableScanError as error:
        logger.warning("`shipped` refused a draw: %s", error)
        return np.full_like(volume.voxels, np.nan)
