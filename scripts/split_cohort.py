from mrmend.core.job import job
from mrmend.scans.split import split_cohort

with job(snakemake.log[0]):
    split_cohort(snakemake.input, snakemake.params.download, snakemake.output[0])
