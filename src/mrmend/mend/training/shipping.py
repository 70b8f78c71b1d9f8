"""Train the weights that come with mrmend: the comparison's Mend, trained on more scanners.

Scans of other scanners join the cohort at their own voxel size. Every scan first has its own
shading taken out, or one coil's profile would be learned as what a flat head looks like.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK
import torch

from mrmend.artifacts.bias import exponents, polynomial
from mrmend.core.cache import Cache
from mrmend.core.files import Record, StrPath, read_json, read_manifests
from mrmend.core.hashing import slug
from mrmend.core.head import head_mask, intensity_scale
from mrmend.mend.networks.bias_estimator import ORDER
from mrmend.quality.thumbnail import SIDE, VOXEL_MM, Thumbnail
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.reader import files_of, read_input
from mrmend.scans.volume import Volume
from mrmend.training.recipe import Recipe
from mrmend.training.store import trained
from mrmend.training.weights import read_tensors, write_tensors

logger = logging.getLogger(__name__)

_OTHERS_SHARE = 0.5  # Of all samples, however few the other scanners' heads are.
_LEARNING_RATE = 1.5e-3  # Set by hand, a little under that of training from scratch.


def ship(
    start: StrPath, conformed: Iterable[StrPath], settings: Record, store: StrPath, output: StrPath
) -> None:
    """`start` is the manifest of a trained Mend. `settings` is the config's `shipped`."""
    (model,), cohort = read_json(start), read_manifests(conformed)
    scans = [
        scan | {"clean": _flattened(Path(scan["clean"]), store)}
        if scan["split"] == "train"
        else scan
        for scan in cohort
    ]
    training = sum(scan["split"] == "train" for scan in scans)
    for path in map(Path, settings["scans"]):
        flat = _flattened(path, store)
        copies = round(training * _OTHERS_SHARE / (1 - _OTHERS_SHARE) / len(settings["scans"]))
        record = {"split": "train", "key": Path(flat).stem, "clean": flat}
        scans += [record | {"scan": f"{path.name}-{copy}"} for copy in range(max(1, copies))]
    recipe = Recipe(**model["recipe"])
    recipe = replace(
        recipe,
        artifacts=recipe.artifacts | {"style": "both"},
        minutes=None,
        learning_rate=_LEARNING_RATE,
        validations=1,
        validation_draws=1,
    )

    def train(only: str, steps: int, start: str | None) -> tuple[dict[str, torch.Tensor], Record]:
        own = replace(recipe, objective={"varied": True, "only": only}, steps=steps)
        return read_tensors(trained(only, own, scans, store, start)["weights"], "weights")

    # The bias estimator starts afresh, on its own: its steps are far cheaper than the refiner's.
    fields, _ = train("fields", settings["field_steps"], None)
    tensors, about = train("patches", settings["steps"], model["weights"])
    tensors |= {key: tensor for key, tensor in fields.items() if key.startswith("bias_estimator.")}
    # Gamma is read against the cohort alone, whose contrast is one scanner's.
    tensors["gamma.moments"] = read_tensors(model["weights"], "weights")[0]["gamma.moments"]
    about |= {"grid": None, "voxel_mm": None, "normalisation": "input-p99.9"}
    write_tensors(output, "weights", tensors, about)


def _flattened(path: Path, store: StrPath) -> str:
    """Store the scan in RAS order, bright tissue at 1, divided by a cubic fit of N4's field."""
    key = Cache(Path(store, "cache")).key(files_of(path))[:10]
    target = Path(store, "flattened", f"{slug(path.name)[:40]}-{key}.nii")
    if not target.exists():
        scan = (read_volume(path) if path.suffix == ".nii" else read_input(path)).to_ras()
        voxels = np.ascontiguousarray(scan.voxels).clip(min=0)
        volume = torch.from_numpy(voxels / np.float32(intensity_scale(voxels)))
        thumbnail = Thumbnail(volume, scan.spacing)
        coefficients, low, high = _shading(thumbnail.cube().numpy())
        field = polynomial(volume, thumbnail.coordinates(volume.shape), coefficients, ORDER)
        flat = (volume / field.clamp_(low, high).exp_()).numpy()
        write_volume(target, Volume(flat / np.float32(intensity_scale(flat)), scan.affine))
        logger.debug("Flattened %s", path.name)
    return str(target)


def _shading(cube: np.ndarray) -> tuple[list[float], float, float]:
    """The polynomial's coefficients, and its range inside the head."""
    tissue = head_mask(cube, (VOXEL_MM,) * 3) & (cube > 0.08)
    image, mask = (SimpleITK.GetImageFromArray(a) for a in (cube, tissue.astype(np.uint8)))
    n4 = SimpleITK.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30])
    n4.Execute(image[::2, ::2, ::2], mask[::2, ::2, ::2])
    field = SimpleITK.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image[::2, ::2, ::2]))
    inside = tissue[::2, ::2, ::2]
    basis = (np.linspace(-1, 1, SIDE)[2 * np.argwhere(inside)][:, None] ** exponents(ORDER)).prod(2)
    coefficients = np.linalg.lstsq(basis, field[inside])[0]
    return coefficients.tolist(), float(field[inside].min()), float(field[inside].max())
