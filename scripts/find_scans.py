from mrmend.runtime.job import job
from mrmend.cohorts.plan import plan_shards

with job(snakemake.log[0]):
    plan_shards(outputs=list(snakemake.output), **snakemake.params)
