from mrmend.core.logs import reporting
from mrmend.evaluation.masks import strip_shard

with reporting(snakemake.log[0]):
    strip_shard(
        snakemake.input.draws,
        snakemake.input.references,
        snakemake.params.engine,
        snakemake.params.tag,
        snakemake.output[0],
    )
