"""Fit the simulator's model of head motion: python -m mrmend.pretraining.head_motion FOLDER

The folder holds `runs.tsv`, with the columns `dataset`, `key` and `tr_s`, and one `.npz` for each
dataset, in which each key has a run's poses `[time, 6]`.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from mrmend.artifacts.scanner.head_motion import MODEL, STEP_SECONDS
from mrmend.core.files import Record, write_json

_JERK = 4.0  # Set by hand: a step of this many times the run's median step is a jerk.
_LAG = 15  # In steps. Over this time, drift outgrows tremor.
_LEVELS = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 1])


def read_runs(folder: Path) -> list[np.ndarray]:
    """Every run, at the model's time step."""
    with (folder / "runs.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    sets = {name: np.load(folder / f"{name}.npz") for name in {row["dataset"] for row in rows}}
    return [
        sets[row["dataset"]][row["key"]][:: round(STEP_SECONDS / float(row["tr_s"]))].astype(float)
        for row in rows
    ]


def fit(runs: list[np.ndarray]) -> Record:
    """Jerks are taken out first. What is left is split into white tremor and a random walk."""
    people, tremors, drifts, jerks, kept = [], [], [], [], []
    for run in runs:
        steps = np.diff(run, axis=0)
        sizes = np.linalg.norm(steps, axis=1)
        sudden = sizes > _JERK * np.median(sizes)
        starts = np.flatnonzero(sudden[1:-1] & ~sudden[:-2]) + 1
        usual = np.log([*sizes[starts], _JERK * np.median(sizes)]).mean()
        jerks.append(steps[starts] / np.exp(usual))
        kept.append(1 + (steps[starts + 1] * steps[starts]).sum(1) / sizes[starts] ** 2)
        calm = np.cumsum(steps * ~sudden[:, None], axis=0)
        near, far = (_second_moment(calm[lag:] - calm[:-lag]) for lag in (1, _LAG))
        drift = (far - near) / (_LAG - 1)
        tremor = (near - drift) / 2
        scales = np.maximum([np.trace(tremor), np.trace(drift)], 0.01 * np.trace(near))
        people.append([*np.log(scales) / 2, np.log((len(starts) + 0.5) / len(steps)), usual])
        tremors.append(tremor / scales[0])
        drifts.append(drift / scales[1])
    every = np.concatenate(jerks)
    sizes = np.linalg.norm(every, axis=1)
    model = {
        "mean": np.mean(people, axis=0),
        "covariance": np.cov(people, rowvar=False),
        "tremor": _positive(np.mean(tremors, axis=0)),
        "drift": _positive(np.mean(drifts, axis=0)),
        "jerk": _second_moment(every / sizes[:, None]),
        "jerk_quantiles": np.stack([_LEVELS, np.quantile(sizes, _LEVELS.clip(max=0.999))]),
        "kept_quantiles": np.stack(
            [_LEVELS, np.quantile(np.concatenate(kept).clip(0, 1), _LEVELS)]
        ),
    }
    return {name: values.round(4).tolist() for name, values in model.items()}


def _second_moment(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows / len(rows)


def _positive(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(min=1e-3) @ vectors.T


if __name__ == "__main__":
    write_json(MODEL, fit(read_runs(Path(sys.argv[1]))))
