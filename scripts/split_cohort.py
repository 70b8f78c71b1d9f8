from mrmend.runtime.job import job
from mrmend.cohorts.split import split_cohort

with job(snakemake.log[0]):
    split_cohort(snakemake.input, cohort=snakemake.output[0], **snakemake.params)
