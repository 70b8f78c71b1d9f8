from mrmend.core.logs import reporting
from mrmend.scans.conform import conform_shard

with reporting(snakemake.log[0]):
    shard, size = int(snakemake.wildcards.shard), int(snakemake.wildcards.size)
    conform_shard(
        snakemake.input[0],
        shard,
        snakemake.params.shards,
        size,
        snakemake.params.store,
        snakemake.output[0],
    )
