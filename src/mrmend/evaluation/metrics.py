"""The tables with one row a draw, from which every figure and statistic is made."""

import json
from collections.abc import Iterable

from mrmend.artifacts.settings import label
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, read_manifests, write_tsv
from mrmend.evaluation import UNCORRECTED

IDENTITY = ("model", "resolution", "repeat", "subject", "scan", "draw")
_IMAGE = ("artifacts", "mse", "psnr", "psnr_head", "ssim")
METRICS = (*IDENTITY, *_IMAGE, "dice", "dice_gain", "bet_failed")
SINGLE_METRICS = (*IDENTITY[:-1], *_IMAGE, "psnr_gain")
MEASURES = (
    *(*IDENTITY, "artifacts", "psnr_gain", "smoothing_gain", "tissue_error", "grey_change"),
    *("seen", "seconds", "peak_memory_mb", "hardware"),
)


def write_metrics(
    scores: Iterable[StrPath], bernoulli: StrPath, floor: StrPath, single: StrPath | None = None
) -> None:
    """Not every test set has `single` artifacts."""
    rows = _with_gains(scores)
    write_tsv(bernoulli, METRICS, (row for row in rows if not row["alone"]))
    if single:
        write_tsv(single, SINGLE_METRICS, (row for row in rows if row["alone"]))
    firsts = (row for row in rows if (row["model"], row["draw"]) == (UNCORRECTED, 0))
    write_tsv(floor, ("resolution", "subject", "scan", "dice_floor"), firsts)


def write_measures(scores: Iterable[StrPath], own: list[str], table: StrPath) -> None:
    """`own` names the user's measures."""
    write_tsv(table, (*MEASURES, *own), (row for row in _with_gains(scores) if not row["alone"]))


def _with_gains(scores: Iterable[StrPath]) -> list[Record]:
    """Gather the shards, and add each draw's gains over the same draw uncorrected."""
    if not (rows := read_manifests(scores)):
        raise MrmendError("A test set is empty: the study trains on every one of its subjects.")
    order = {model: place for place, model in enumerate(dict.fromkeys(r["model"] for r in rows))}
    rows.sort(key=lambda r: (order[r["model"]], *(r[key] for key in IDENTITY[1:-1])))
    inputs = {_draw(row): row for row in rows if row["model"] == UNCORRECTED}
    for row in rows:
        for measure in {"psnr", "dice"} & row.keys():
            row[f"{measure}_gain"] = row[measure] - inputs[_draw(row)][measure]
    return rows


def write_draws(test_sets: Iterable[StrPath], table: StrPath) -> None:
    """Each test draw's artifacts, with the parameters that were drawn as JSON."""
    rows = read_manifests(test_sets)
    for draw in rows:
        draw["artifacts"] = label(artifact["name"] for artifact in draw["applied"])
        draw["parameters"] = json.dumps(draw["applied"])
    write_tsv(table, ("resolution", "subject", "scan", "draw", "artifacts", "parameters"), rows)


def _draw(row: Record) -> tuple[int, str, int | str]:
    return row["resolution"], row["scan"], row["draw"]
