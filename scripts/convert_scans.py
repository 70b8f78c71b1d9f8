from mrmend.core.logs import reporting
from mrmend.scans.convert import convert_shard

with reporting(snakemake.log[0]):
    convert_shard(
        snakemake.input.plan, snakemake.params.store, snakemake.threads, snakemake.output[0]
    )
