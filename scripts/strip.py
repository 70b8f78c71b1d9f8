from mrmend.core.job import job
from mrmend.evaluation.masks import strip_shard

with job(snakemake.log[0]):
    strip_shard(
        snakemake.input.draws,
        snakemake.input.references,
        snakemake.params.engine,
        snakemake.params.tag,
        snakemake.output[0],
    )
