"""Remove the manifests that list a deleted file or a passing failure, so that they are redone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path

from mrmend.core.cache import Cache, is_settled
from mrmend.core.files import Record, read_json
from mrmend.core.inputs import stamp
from mrmend.study.layout import CHECKED, CORRECTED, Study
from mrmend.study.stages import STAGES

_MEMORY = ".snakemake/mrmend-manifests"
_FILE_KEYS = (
    *("path", "clean", "head", "brain", "volume", "weights"),
    *("mask", "clean_mask", "floor_mask"),
)


def forget_missing(study: Study, failures: bool) -> None:
    """Each folder is listed once, which a network file system does far faster than many stats.

    A sound manifest is not read again until it, or a folder of its files, has changed.
    """
    stamp_of, names_in = cache(_settled_stamp), cache(_names_in)
    memory, pruned = Cache(_MEMORY), set(_pruned(study))
    known: Record = memory.get("sound manifests", study.jobs) or {}
    sound = {}
    for manifest in (name for name in map(str, _on_disk(study)) if name not in pruned):
        stamps = known.get(manifest, {})
        if stamps and all(stamp_of(path) == then for path, then in stamps.items()):
            sound[manifest] = stamps
            continue
        stamps = {manifest: stamp_of(manifest)}
        try:
            records = read_json(manifest)
            values = (record.get(key) for record in records for key in _FILE_KEYS)
            files = [value.rpartition("/") for value in values if isinstance(value, str)]
            stamps |= {folder or ".": stamp_of(folder or ".") for folder, _, _ in files}
            retry = any(record.get("passing") for record in records)
            if all(name in names_in(folder or ".") for folder, _, name in files):
                if not retry and all(stamps.values()):
                    sound[manifest] = stamps
                if not (retry and failures):
                    continue
        except FileNotFoundError:
            continue
        except ValueError:
            pass
        Path(manifest).unlink(missing_ok=True)
    if sound != known:
        with suppress(OSError):  # A folder that cannot be written to can still be looked at.
            memory.put("sound manifests", study.jobs, sound)


def _names_in(folder: str) -> frozenset[str]:
    return frozenset(os.listdir(folder) if os.path.isdir(folder) else ())  # noqa: PTH112, PTH208


def _settled_stamp(path: str) -> list[int] | None:
    with suppress(OSError):
        return list(now) if is_settled(now := stamp(path)) else None
    return None


def _pruned(study: Study) -> Iterator[str]:
    """The manifests whose volumes were deleted on purpose, and are needed by no score."""
    for on, run in product(study.test_sets, study.runs() if study.prunes else []):
        marker, manifests = study.manifest("prune", *run, on=on), partial(study.manifests, on=on)
        if all(Path(path).exists() for path in [marker, *manifests("score", *run)]) and all(
            Path(kept["volume"]).exists() for kept in read_json(marker)
        ):
            yield from (*manifests("reconstruct", *run), *manifests("strip", *run))


def _on_disk(study: Study) -> Iterator[Path]:
    yield from map(Path, [*study.shards_of(CHECKED), *study.shards_of(CORRECTED)])
    stages = ("convert", "kspace", *(s.name for s in STAGES.values() if s.lists_files))
    for each in study.test_sets.values():
        folder = Path(study.jobs, each.within)
        yield from map(Path, [*study.cohort_of(each).downloaded, *each.downloaded])
        yield folder / "cohort.json"
        for stage in stages:
            yield from (folder / stage).glob("[!.]*.json")
