from mrmend.core.job import job
from mrmend.scans.convert import convert_shard

with job(snakemake.log[0]):
    params = snakemake.params
    convert_shard(
        snakemake.input.plan, params.store, params.salt_file, snakemake.threads, snakemake.output[0]
    )
