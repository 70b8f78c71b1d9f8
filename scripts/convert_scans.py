from mrmend.core.job import job
from mrmend.scans.convert import convert_shard

with job(snakemake.log[0]):
    convert_shard(
        snakemake.input.plan, snakemake.params.store, snakemake.threads, snakemake.output[0]
    )
