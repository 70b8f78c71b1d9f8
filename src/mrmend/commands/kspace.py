"""`mrmend kspace`."""

import logging
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from mrmend import __version__
from mrmend.core.files import atomic
from mrmend.core.geometry import centred_affine
from mrmend.core.hashing import array_digest, digest
from mrmend.kspace import masks
from mrmend.kspace.formats import read_kspace
from mrmend.kspace.methods import check, reconstruct
from mrmend.kspace.problem import Options
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.runtime.progress_bar import progress_bar
from mrmend.scans.io import check_output, write_volume
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

_GPU_PIXELS = 2**20  # In one batch: 16 slices of 256×256.


def reconstruct_file(source: Path, output: Path, method: str, options: Options) -> None:
    """Finished slices wait in a hidden folder beside the output, so that a rerun goes on."""
    check(method, options)
    check_output(output, source)
    raw = read_kspace(source)
    count, coils, rows, columns = raw.kspace.shape
    share = np.mean([(one != 0).any(axis=0).mean() for one in raw.kspace])
    shape = f"{count} × {rows}×{columns}, {coils} coil{'s' * (coils > 1)}"
    logger.info("%s: %s, %.0f%% sampled.", source.name, shape, 100 * share)
    folder = output.with_name(f".{output.name}.slices")
    files = [folder / f"{_key(one, method, options)}.npy" for one in raw.kspace]
    waiting = [index for index, file in enumerate(files) if not file.exists()]
    if len(waiting) < count:
        logger.info("Resuming: %d of %d slices are done.", count - len(waiting), count)
    size = max(1, _GPU_PIXELS // (rows * columns)) if torch.cuda.is_available() else 1
    reuse_freed_memory()
    with progress_bar("Reconstructing", len(waiting)) as report:
        for start in range(0, len(waiting), size):
            batch = waiting[start : start + size]

            def report_batch(share: float, done: int = start, count: int = len(batch)) -> None:
                report(done + share * count)

            images = reconstruct(raw.kspace[batch], method, options, report_batch)
            for index, image in zip(batch, images, strict=True):
                with atomic(files[index]) as partial:
                    np.save(partial, image)
            report_batch(1.0)
    volume = np.stack([np.load(file) for file in files], axis=2)
    volume = volume[
        masks.central(volume.shape, [*(raw.shown or ()), *volume.shape[len(raw.shown or ()) :]])
    ]
    write_volume(output, Volume(volume, centred_affine(volume.shape, raw.spacing)))
    shutil.rmtree(folder)
    logger.info("Wrote %s, by %s.", output, method)


def _key(kspace: np.ndarray, method: str, options: Options) -> str:
    return digest(array_digest(kspace), method, asdict(options), __version__, length=20)
