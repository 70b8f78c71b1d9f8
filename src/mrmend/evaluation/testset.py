"""The stored test set: corrupted once, and the same for every model.

TorchIO itself makes every draw of its style.
"""

from pathlib import Path

import torch

from mrmend.artifacts.process import corrupt
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.artifacts.settings import Settings, choose, names_of, style_of
from mrmend.cohorts.folds import is_tested
from mrmend.core.files import Record, StrPath, read_json, write_json
from mrmend.core.geometry import CUBE_MM, contiguous
from mrmend.core.hashing import derive_seed
from mrmend.evaluation import UNCORRECTED
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume


def corrupt_shard(
    conformed: StrPath,
    resolution: int,
    draws: int,
    single_artifacts: bool,
    seed: int,
    settings: Settings,
    store: StrPath,
    manifest: StrPath,
) -> None:
    """For each test scan, make `draws` Bernoulli draws, and perhaps each artifact `alone`."""
    records = []
    for scan in filter(is_tested, read_json(conformed)):
        wanted: list[tuple[int | str, list[str] | None]] = [(draw, None) for draw in range(draws)]
        wanted += [(name, [name]) for name in names_of(settings) if single_artifacts]
        for draw, only in wanted:
            draw_seed = derive_seed("test", seed, scan["scan"], draw)
            path = Path(store, f"{Path(scan['clean']).stem}_{draw}.nii")
            if choose(draw_seed, settings, only):
                applied = _stored(scan["clean"], resolution, draw_seed, only, settings, path)
            else:
                applied, path = [], Path(scan["clean"])
            identity = {"model": UNCORRECTED, "resolution": resolution, "repeat": 0, "draw": draw}
            records.append(
                {**scan, **identity, "alone": bool(only), "applied": applied, "volume": str(path)}
            )
    write_json(manifest, records)


def _stored(
    clean: str, resolution: int, seed: int, only: list[str] | None, settings: Settings, path: Path
) -> list[Record]:
    parameters = path.with_suffix(".json")
    if not (path.exists() and parameters.exists()):
        scan, size = read_volume(clean), CUBE_MM / resolution
        volume = torch.from_numpy(contiguous(scan.voxels))
        simulate = corrupt if style_of(seed, settings) == "scanner" else corrupt_with_torchio
        corrupted, applied = simulate(volume, (size, size, size), seed, only, settings)
        write_volume(path, Volume(corrupted.numpy(), scan.affine))
        write_json(parameters, applied)
    return list(read_json(parameters))
