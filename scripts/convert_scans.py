from mrmend.runtime.job import job
from mrmend.cohorts.conversion import convert_shard

with job(snakemake.log[0]):
    plan, manifest = snakemake.input.plan, snakemake.output[0]
    convert_shard(plan, **snakemake.params, threads=snakemake.threads, manifest=manifest)
