"""The k-space experiment as mean ± SD over subjects, with tests against GVTrans."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mrmend.core.files import StrPath, read_manifests, write_tsv
from mrmend.evaluation.statistics import holm, subject_means, too_few_note, wilcoxon
from mrmend.evaluation.tables import mean_sd, number, write_table
from mrmend.kspace import label

MEASURES = {"psnr": ("PSNR (dB)", 1), "ssim": ("SSIM", 3), "ssim_head": ("SSIM, head", 3)}
_COLUMNS = ("contrast", "acceleration", "method", "subject", "slice", *MEASURES, "seconds")


def tabulate(manifests: Iterable[StrPath], slices: StrPath, table: StrPath) -> None:
    """Write one row for each slice, and the summary over subjects."""
    records = read_manifests(manifests)
    write_tsv(slices, _COLUMNS, records)
    values = summary(pd.DataFrame(records))
    write_table(table, values, shown(values), caption(values))


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Holm's family is the other methods, within one contrast, acceleration and measure."""
    parts = []
    for (contrast, acceleration), rows in scores.groupby(["contrast", "acceleration"]):
        methods = list(dict.fromkeys(rows.method))
        versus = "gvtrans" if "gvtrans" in methods else methods[-1]
        part = pd.DataFrame({"contrast": contrast, "acceleration": acceleration, "method": methods})
        part = part.assign(subjects=rows.subject.nunique(), versus=versus)
        for measure in MEASURES:
            means = subject_means(rows, measure, by="method")[methods]
            gaps = {name: (means[name] - means[versus]).to_numpy() for name in methods}
            p_values = [math.nan if name == versus else wilcoxon(gaps[name]) for name in methods]
            part[f"{measure}_mean"], part[f"{measure}_sd"] = means.mean().array, means.std().array
            part[f"{measure}_p_holm"] = holm(np.array(p_values))
        parts.append(part.assign(seconds=rows.groupby("method").seconds.mean()[methods].array))
    return pd.concat(parts, ignore_index=True)


def shown(values: pd.DataFrame) -> pd.DataFrame:
    """The rows of `summary`, as text for reading."""
    rows = []
    for row in values.to_dict("records"):
        cells = {"Scans": f"{row['contrast']} ({row['subjects']})", "R": row["acceleration"]}
        cells["Method"] = label(row["method"])
        for measure, (title, digits) in MEASURES.items():
            cells[title] = mean_sd(row, measure, digits)
            if measure != "ssim_head":
                p = row[f"{measure}_p_holm"]
                cells[f"p, {title[:4]}"] = f"{p:.2g}" if math.isfinite(p) else ""
        rows.append(cells | {"s a slice": number(row["seconds"], 1)})
    return pd.DataFrame(rows)


def caption(values: pd.DataFrame) -> str:
    return (
        "Mean ± SD over subjects, whose number is in parentheses. p is Wilcoxon's signed-rank test "
        f"against {label(values.versus.iloc[0])}, with Holm's correction. Generators use the "
        "averaged recipe, unless another is named."
    ) + too_few_note(values.subjects.min(), values.method.nunique() - 1)
