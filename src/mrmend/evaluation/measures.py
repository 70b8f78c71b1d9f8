"""The measures that models are ranked by, and the one table that holds them all."""

from typing import NamedTuple

import pandas as pd

from mrmend.core.files import StrPath
from mrmend.evaluation.metrics import IDENTITY
from mrmend.evaluation.tables import read_table


class Measure(NamedTuple):
    title: str
    digits: int
    higher_is_better: bool = True


MEASURES = {
    "psnr": Measure("PSNR (dB)", 2),
    "ssim": Measure("SSIM", 4),
    "dice_gain": Measure("Dice gain", 4),
    "tissue_error": Measure("Tissue-volume error (%)", 2, higher_is_better=False),
}


def read_scores(metrics: StrPath, measures: StrPath | None = None) -> pd.DataFrame:
    """`metrics.tsv`, with the columns of `measures.tsv`.

    A model on whose every corrupted draw BET failed has no Dice gain.
    """
    draws = read_table(metrics)
    if measures:
        draws = draws.merge(read_table(measures), on=[*IDENTITY, "artifacts"], validate="1:1")
    failed = draws.bet_failed.astype(bool) | (draws.artifacts == "none")
    always = failed.groupby([draws.resolution, draws.model]).transform("all")
    return draws.assign(dice_gain=draws.dice_gain.mask(always))
