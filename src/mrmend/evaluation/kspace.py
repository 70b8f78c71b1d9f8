"""The GVTrans paper's experiment: undersample slices, reconstruct them, and compare the methods."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from skimage.metrics import structural_similarity

from mrmend.cohorts.inventory import take_inventory
from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import Record, StrPath, atomic, read_json, write_json
from mrmend.core.hashing import array_digest, derive_seed, digest
from mrmend.core.metrics import mean_squared_error, psnr
from mrmend.kspace import REVISION, masks, parse, simulation
from mrmend.kspace.methods import reconstruct
from mrmend.kspace.problem import Options
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.formats import VOLUME_SUFFIX
from mrmend.scans.io import read_scan
from mrmend.scans.listing import list_files
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

SYNTHETIC = "demo"


def run_condition(
    contrast: str,
    acceleration: int,
    source: str | None,
    cohort: Iterable[StrPath],
    settings: Record,
    seed: int,
    store: StrPath,
    manifest: StrPath,
) -> None:
    """Score every method on one contrast at one acceleration. `settings` is the config's `kspace`.

    The scans are those of the folder `source`, or else the test scans of the `cohort`.
    """
    reuse_freed_memory()
    records = []
    for subject, scan in _subjects(contrast, source, cohort, settings["subjects"]):
        slices, heads = simulation.brain_slices(scan, settings["slices"])
        seeds = [derive_seed("kspace", seed, subject, index) for index in range(len(slices))]
        kspace = np.stack(
            [
                simulation.acquire(image, settings["coils"], settings["noise"], own)
                * masks.make_mask(settings["mask"], image.shape, acceleration, own)
                for image, own in zip(slices, seeds, strict=True)
            ]
        )
        real = simulation.is_real(settings["coils"], settings["noise"])
        for name in settings["methods"]:
            method, recipe = parse(name)
            options = Options(recipe, settings["steps"], settings["width"], real)
            path = _reconstructed(kspace, slices, method, options, Path(store))
            with np.load(path) as stored:
                images, seconds = stored["images"], float(stored["seconds"])
            identity = {"contrast": contrast, "acceleration": acceleration, "subject": subject}
            for index, (image, clean, head) in enumerate(zip(images, slices, heads, strict=True)):
                row = {**identity, "method": name, "slice": index, "seconds": seconds}
                records.append({**row, **scores(image, clean, head), "path": str(path)})
            case = f"{contrast}, R = {acceleration}, {subject}, {name}"
            logger.info("%s: %.1f dB", case, records[-1]["psnr"])
    write_json(manifest, records)


def scores(image: np.ndarray, clean: np.ndarray, head: np.ndarray) -> Record:
    """PSNR, SSIM, and SSIM inside `head`, for slices `[y, x]` with bright tissue at 1."""
    mean, local = structural_similarity(image, clean, data_range=1, full=True)
    error = mean_squared_error(image, clean)
    return {"psnr": psnr(error), "ssim": float(mean), "ssim_head": float(local[head].mean())}


def _reconstructed(
    kspace: np.ndarray, clean: np.ndarray, method: str, options: Options, store: Path
) -> Path:
    key = digest(REVISION, array_digest(kspace), options.record(), length=16)
    if not (path := store / f"{method}-{key}.npz").exists():
        start = time.monotonic()
        images = reconstruct(kspace, method, options)
        seconds = (time.monotonic() - start) / len(images)
        with atomic(path) as partial:
            np.savez(partial, images=images, clean=clean, seconds=seconds)
    return path


def _subjects(
    contrast: str, source: str | None, cohort: Iterable[StrPath], count: int
) -> Iterable[tuple[str, Volume]]:
    if source == SYNTHETIC:
        for index in range(count):
            head = phantom(index, contrast=contrast)[0]
            yield f"phantom-{index}", Volume(head.voxels.astype(np.float32), head.affine)
        return
    if source:
        images = take_inventory(list_files(Path(source)), Path(source))
        volumes = [i for i in images if VOLUME_SUFFIX.search(i.source) and not i.files[0].member]
        named = [i for i in volumes if contrast.lower() in i.files[0].name.lower()]
        paths = {image.subject: image.files[0].path for image in named or volumes}
    else:
        scans = [scan for path in cohort for scan in read_json(path)]
        paths = {scan["subject"]: scan["path"] for scan in scans if scan["split"] == "test"}
    if not paths:
        raise MrmendError(f"`kspace.{contrast.lower()}`: '{source}' holds no NIfTI or MGH scans.")
    for subject in sorted(paths)[:count]:
        try:
            yield subject, read_scan(paths[subject])
        except UnusableScanError as error:
            raise MrmendError(f"Cannot use '{paths[subject]}': {error}.") from error
