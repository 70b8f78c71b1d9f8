from pathlib import Path

from mrmend.runtime.job import job
from mrmend.correction.checking import Survey

with job(snakemake.log[0]):
    params = snakemake.params
    folders = (Path(params.download), Path(params.folder))
    Survey(*folders, **params.settings, ignore=params.ignore).report()
