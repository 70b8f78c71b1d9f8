"""A heat map of each model's PSNR gain on each artifact alone."""

import numpy as np
import seaborn as sns

from mrmend.core.files import StrPath
from mrmend.evaluation.about import About
from mrmend.evaluation.by_artifact import artifact_gains
from mrmend.evaluation.tables import number, read_table
from mrmend.figures.style import figure


def draw_gains(single: StrPath, about: About, output: StrPath) -> None:
    """From `single_artifacts.tsv`."""
    gains = artifact_gains(read_table(single))
    limit = max(1.0, float(np.nan_to_num(gains.abs().to_numpy()).max()))
    footer = (
        "Mean over subjects of the PSNR gain over the corrupted input: blue helps, red harms. "
        f"A blank cell had an output that was not finite. {about.text()}"
    )
    with figure(
        output, len(about.resolutions) * (0.27 * len(about.labels) + 0.7), footer
    ) as canvas:
        panels = canvas.subplots(len(about.resolutions), squeeze=False)[:, 0]
        for axes, size in zip(panels, about.resolutions, strict=True):
            table = gains.xs(size, level="resolution").rename(index=about.label)
            sns.heatmap(
                table, vmin=-limit, vmax=limit, cmap="RdBu", linewidths=0.5, ax=axes,
                annot=table.map(lambda gain: number(gain, 1, signed=True)), fmt="",
                xticklabels=True, yticklabels=True, cbar_kws={"label": "dB", "aspect": 15},
            )  # fmt: skip
            axes.set(xlabel="", ylabel="")
            axes.set_title(
                f"PSNR gain (dB), each artifact alone, S = {size}", loc="left", weight="bold"
            )
            axes.tick_params(length=0, labelrotation=0)
