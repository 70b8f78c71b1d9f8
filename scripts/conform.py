from mrmend.core.job import job
from mrmend.scans.conform import conform_shard

with job(snakemake.log[0]):
    shard, size = int(snakemake.wildcards.shard), int(snakemake.wildcards.size)
    conform_shard(
        snakemake.input[0],
        shard,
        snakemake.params.shards,
        size,
        snakemake.params.store,
        snakemake.output[0],
    )
