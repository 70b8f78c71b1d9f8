from mrmend.core.job import job
from mrmend.scans.split import split_cohort

with job(snakemake.log[0]):
    params = snakemake.params
    split_cohort(snakemake.input, params.download, params.stored, snakemake.output[0])
