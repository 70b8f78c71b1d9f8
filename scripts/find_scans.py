from mrmend.core.job import job
from mrmend.scans.plan import plan_shards

with job(snakemake.log[0]):
    plan_shards(
        snakemake.params.download,
        snakemake.params.selection,
        snakemake.params.ignore,
        list(snakemake.output),
    )
