"""The draws that figures show. Under `keep: figures`, only their reconstructions stay on disk."""

from collections.abc import Iterable
from pathlib import Path

from mrmend.core.files import Record, StrPath, read_manifests, write_json
from mrmend.core.hashing import derive_seed
from mrmend.evaluation import UNCORRECTED

_SCANS = 4


def examples(draws: list[Record], count: int = _SCANS) -> list[Record]:
    """Corrupted draws of different scans, picked by a hash and for variety, never by score."""
    pool = [draw for draw in draws if draw["model"] == UNCORRECTED and draw["applied"]]
    pool.sort(key=lambda draw: derive_seed("example", draw["scan"], draw["draw"]))
    chosen: list[Record] = []
    while pool and len(chosen) < count:
        seen = {artifact["name"] for draw in chosen for artifact in draw["applied"]}
        people = {draw["subject"] for draw in chosen}
        repeats = [
            (d["alone"], d["subject"] in people, any(a["name"] in seen for a in d["applied"]))
            for d in pool
        ]
        chosen.append(pool[repeats.index(min(repeats))])
        pool = [draw for draw in pool if draw["scan"] != chosen[-1]["scan"]]
    return chosen


def mask_examples(draws: list[Record]) -> list[Record]:
    """Only Bernoulli draws have masks."""
    masked = [draw for draw in draws if not draw["alone"]]
    return examples(masked) or masked[:1]


def prune(reconstructed: Iterable[StrPath], test_set: Iterable[StrPath], manifest: StrPath) -> None:
    """Delete the volumes of one scored model, but for those of the examples."""
    inputs, outputs = read_manifests(test_set), read_manifests(reconstructed)
    shown = {(draw["scan"], draw["draw"]) for draw in examples(inputs) + mask_examples(inputs)}
    kept = {draw["volume"] for draw in outputs if (draw["scan"], draw["draw"]) in shown}
    for path in {draw["volume"] for draw in outputs} - kept:
        Path(path).unlink(missing_ok=True)
    write_json(manifest, [{"volume": path} for path in sorted(kept)])
