from pathlib import Path

from mrmend.runtime.job import job
from mrmend.correction.batch import Batch

with job(snakemake.log[0]):
    params = snakemake.params
    Batch(Path(params.download), Path(params.folder), params.ignore).review()
