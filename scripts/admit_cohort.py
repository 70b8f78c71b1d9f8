from mrmend.runtime.job import job
from mrmend.cohorts.split import admit_cohort

with job(snakemake.log[0]):
    admit_cohort(**snakemake.input, **snakemake.params, cohort=snakemake.output[0])
