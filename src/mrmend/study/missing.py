"""Remove the manifests that list a deleted file or a passing failure, so that they are redone."""

import os
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

from mrmend.core.files import read_json
from mrmend.study.layout import CHECKED, CORRECTED, Study
from mrmend.study.stages import STAGES

_FILE_KEYS = (
    *("path", "clean", "head", "brain", "volume", "weights"),
    *("mask", "clean_mask", "floor_mask"),
)


def forget_missing(study: Study, failures: bool) -> None:
    """Each folder is listed once, which a network file system does far faster than many stats."""

    @cache
    def names_in(folder: str) -> frozenset[str]:
        return frozenset(os.listdir(folder) if os.path.isdir(folder) else ())  # noqa: PTH112, PTH208

    def exists(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in names_in(folder or ".")

    pruned = set(_pruned(study))
    for manifest in _on_disk(study):
        if str(manifest) in pruned:
            continue
        try:
            records = read_json(manifest)
            values = (record.get(key) for record in records for key in _FILE_KEYS)
            retry = failures and any(record.get("passing") for record in records)
            if not retry and all(exists(value) for value in values if isinstance(value, str)):
                continue
        except FileNotFoundError:
            continue
        except ValueError:
            pass
        manifest.unlink(missing_ok=True)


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
