"""What each model's training and inference cost, and how its learning rate was chosen."""

import pandas as pd

from mrmend.core.files import StrPath, write_tsv
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.about import About
from mrmend.evaluation.tables import number, read_table, write_table

_RUN = ("model", "resolution", "repeat")
_COLUMNS = (
    *(*_RUN, "parameters", "trained_parameters", "input_skip", "learning_rate", "steps", "samples"),
    *("seconds", "peak_memory_mb", "best_step", "validation_psnr", "still_improving", "diverged"),
    *("precision", "hardware", "fell_back", "weights"),
)


def write_costs(about: About, table: StrPath, curves: StrPath, rates: StrPath) -> None:
    """Write each training's costs, its curve, and its trials of learning rates."""
    runs = about.trained
    shown = [
        {
            "Model": about.label(run["model"]),
            "S": run["resolution"],
            **({"Repeat": run["repeat"]} if about.repeats * about.folds > 1 else {}),
            "Parameters": f"{run['parameters']:,}",
            "Input skip": {True: "yes", False: "no", None: "not stated"}[run["input_skip"]],
            "Learning rate": f"{run['learning_rate']:g}",
            "Samples": f"{run['samples']:,}",
            "Minutes": number(run["seconds"] / 60, 1),
            "Peak memory (MB)": f"{run['peak_memory_mb']:,.0f}",
            "Validation PSNR": number(run["validation_psnr"], 2),
            "State": "DIVERGED"
            if run["diverged"]
            else "still improving"
            if run["still_improving"]
            else "level",
        }
        for run in runs
    ]
    hardware = "; ".join(dict.fromkeys(f"{run['hardware']}, {run['precision']}" for run in runs))
    caption = f"Training, on {hardware}. {about.training_text()}"
    write_table(table, pd.DataFrame(runs, columns=_COLUMNS), pd.DataFrame(shown), caption)
    points = (
        run | point | {"validation_psnr": point.get("validation_psnr")}
        for run in runs
        for point in run["curve"]
    )
    write_tsv(curves, (*_RUN, "step", "samples", "seconds", "loss", "validation_psnr"), points)
    trials = (
        run | trial | {"chosen": trial["learning_rate"] == run["learning_rate"]}
        for run in runs
        if run["repeat"] < about.folds
        for trial in run["trials"]
    )
    columns = (
        *_RUN[: 2 + (about.folds > 1)],
        "learning_rate",
        "steps",
        "validation_psnr",
        "chosen",
    )
    write_tsv(rates, columns, trials)


def write_inference(measures: StrPath, about: About, table: StrPath) -> None:
    """Write each model's time for one volume, and the most memory that its jobs took."""
    draws = read_table(measures)
    groups = draws[draws.model != UNCORRECTED].groupby(["model", "resolution"], sort=False)
    values = groups.agg(
        median_seconds=("seconds", "median"),
        mean_seconds=("seconds", "mean"),
        peak_memory_mb=("peak_memory_mb", "max"),
        hardware=("hardware", lambda names: "; ".join(names.dropna().unique())),
    ).reset_index()
    shown = [
        {"Model": about.label(row["model"]), "S": row["resolution"]}
        | {"Seconds, median": number(row["median_seconds"], 3)}
        | {"Seconds, mean": number(row["mean_seconds"], 3)}
        | {"Peak memory (MB)": number(row["peak_memory_mb"], 0), "Hardware": row["hardware"]}
        for row in values.to_dict("records")
    ]
    caption = (
        "Inference on one volume, as the workflow ran it, perhaps beside other jobs. A command's "
        "time includes its start and its files. Memory is the whole process's, or on a GPU that of "
        f"its tensors. {about.text()}"
    )
    write_table(table, values, pd.DataFrame(shown), caption)
