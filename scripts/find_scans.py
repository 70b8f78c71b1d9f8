from mrmend.core.logs import reporting
from mrmend.scans.plan import plan_shards

with reporting(snakemake.log[0]):
    plan_shards(
        snakemake.params.download,
        snakemake.params.selection,
        snakemake.params.ignore,
        list(snakemake.output),
    )
