"""`mrmend kspace`."""

import logging
import shutil
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np

from mrmend import __version__
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, atomic, write_json
from mrmend.core.hashing import array_digest, digest
from mrmend.kspace import GENERATORS, REVISION
from mrmend.kspace.formats import read_kspace, read_maps
from mrmend.kspace.methods import check, choose, solve
from mrmend.kspace.problem import Options
from mrmend.kspace.raw import Raw
from mrmend.runtime.devices import choose_device
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.runtime.progress_bar import progress_bar
from mrmend.runtime.threads import side_by_side
from mrmend.scans.formats import stem
from mrmend.scans.io import check_output, write_volume

logger = logging.getLogger(__name__)

_GPU_PIXELS = 2**20  # In one batch: 16 slices of 256×256.
_BYTES_A_PIXEL = 20_000  # Set by hand: room for a generator at its usual widths.
_SOFTWARE = "mrmend kspace"
_UNKNOWN = "unknown: the file does not give it, so left and right may be swapped"


@dataclass(frozen=True)
class Request:
    """How to reconstruct, with which coil `maps`, and what to write beside the magnitude."""

    method: str
    options: Options
    maps: Path | None = None
    save_complex: bool = False
    save_maps: bool = False

    @property
    def with_phase(self) -> bool:
        return self.save_complex or self.save_maps


def reconstruct_file(source: Path, output: Path, request: Request) -> None:
    """The file's first image becomes `output`, and each other one gets its labels in its name.

    Finished slices wait in a hidden folder beside the output, so that a rerun goes on.
    """
    check(request.method, request.options)
    check_output(output, source)
    choose_device(request.options.device)
    name, folder = stem(output.name), output.with_name(f".{output.name}.slices")
    for given in filter(None, (source, request.maps)):
        if request.save_maps and given.resolve() == output.with_name(f"{name}_maps.npy").resolve():
            raise MrmendError(f"The maps would replace '{given}', which is an input.")
    reuse_freed_memory()
    for number, raw in enumerate(read_kspace(source)):
        if request.maps:
            raw = replace(raw, maps=read_maps(request.maps, raw.kspace.shape))
        labels = "".join(f"_{key}-{value}" for key, value in raw.labels.items())
        count, coils, rows, columns = raw.kspace.shape
        share = float(np.mean([(one != 0).any(axis=0).mean() for one in raw.kspace]))
        shape = f"{count} × {rows}×{columns}, {coils} coil{'s' * (coils > 1)}"
        title = source.name + labels.replace("_", ", ")
        logger.info("%s: %s, %.0f%% sampled.", title, shape, 100 * share)
        if raw.grid.axes is None and not number:
            logger.warning("The patient's orientation is %s.", _UNKNOWN)
        method = choose(raw, request.options) if request.method == "auto" else request.method
        files = _reconstructed(raw, replace(request, method=method), folder)
        base = output.with_name(name + labels * bool(number))
        facts = {"Source": source.name, "Coils": coils, "SampledFraction": round(share, 4)}
        facts |= _description(raw, request, method, _steps(files))
        _write(raw, files, request, facts, base, output.name.removeprefix(name))
    shutil.rmtree(folder)


def _reconstructed(raw: Raw, request: Request, folder: Path) -> list[Path]:
    count, _, rows, columns = raw.kspace.shape
    files = [folder / f"{_key(raw.slices([index]), request)}.npz" for index in range(count)]
    waiting = [index for index, file in enumerate(files) if not file.exists()]
    if len(waiting) < count:
        logger.info("Resuming: %d of %d slices are done.", count - len(waiting), count)
    on_cpu = choose_device(request.options.device).type == "cpu"
    size = 1 if on_cpu else max(1, _GPU_PIXELS // (rows * columns))
    batches = list(batched(waiting, size, strict=False))
    done = dict.fromkeys(batches, 0.0)
    with progress_bar("Reconstructing", len(waiting)) as report:

        def reconstruct(batch: tuple[int, ...]) -> None:
            def report_batch(share: float) -> None:
                done[batch] = share * len(batch)
                report(sum(done.values()))

            how = (request.method, request.options, request.with_phase, report_batch)
            for index, found in zip(batch, solve(raw.slices(list(batch)), *how), strict=True):
                maps = found.maps if request.save_maps and found.maps is not None else 0
                with atomic(files[index]) as partial:
                    np.savez(
                        partial, image=found.image, maps=maps, steps=np.array(found.steps, str)
                    )
            report_batch(1.0)

        side_by_side(reconstruct, batches, count if on_cpu else 1, _BYTES_A_PIXEL * rows * columns)
    return files


def _key(raw: Raw, request: Request) -> str:
    arrays = (raw.kspace, raw.calibration, raw.maps, raw.noise)
    content = [None if array is None else array_digest(array) for array in arrays]
    how = (request.method, request.options.record(), request.save_maps, request.with_phase)
    return digest(content, how, REVISION, __version__, length=20)


def _stored(file: Path, name: str) -> np.ndarray:
    with np.load(file) as stored:
        return np.asarray(stored[name])


def _write(
    raw: Raw, files: list[Path], request: Request, facts: Record, base: Path, extension: str
) -> None:
    image = np.stack([_stored(file, "image") for file in files], axis=2)
    write_volume(f"{base}{extension}", raw.grid.place(np.abs(image)))
    if request.save_complex:
        write_volume(f"{base}_complex{extension}", raw.grid.place(image))
    if request.save_maps:
        with atomic(f"{base}_maps.npy") as partial:
            maps = np.lib.format.open_memmap(partial, "w+", np.complex64, raw.kspace.shape)
            for index, file in enumerate(files):
                maps[index] = _stored(file, "maps")
            maps.flush()
    _write_sidecar(Path(f"{base}.json"), facts)
    logger.info("Wrote %s%s: %s.", base, extension, "; ".join(facts["Steps"]))


def _steps(files: list[Path]) -> list[str]:
    return list(dict.fromkeys(step for file in files for step in _stored(file, "steps").tolist()))


def _description(raw: Raw, request: Request, method: str, steps: list[str]) -> Record:
    """A scan with nothing to fit has only its `steps`, and no method."""
    options = request.options
    facts: Record = {name.capitalize(): number for name, number in raw.labels.items()}
    facts["Steps"] = steps
    if any(method in step for step in steps):
        facts |= {"Method": method, "Seed": options.seed}
        if request.method == "auto" and options.weight is None:
            facts["ChosenBy"] = "held-out samples, between unrolled and sparse"
        if method in GENERATORS:
            iterations, width = options.sizes
            facts |= {"Recipe": options.recipe, "Iterations": iterations, "Width": width}
        elif method != "unrolled":
            facts["Weight"] = options.weight or "chosen by held-out samples"
    elif method == "zero-filled":
        facts["Method"] = method
    return facts | {"Orientation": _UNKNOWN if raw.grid.axes is None else "the patient's"}


def _write_sidecar(path: Path, facts: Record) -> None:
    if path.exists() and _SOFTWARE.encode() not in path.read_bytes():
        logger.warning("'%s' is not mrmend's, so it stays, and no sidecar is written.", path)
    else:
        write_json(path, {"Software": _SOFTWARE, "SoftwareVersion": __version__} | facts)
