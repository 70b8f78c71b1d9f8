from mrmend.core.logs import reporting
from mrmend.evaluation.masks import strip_clean_shard

with reporting(snakemake.log[0]):
    strip_clean_shard(
        snakemake.input[0], snakemake.params.engine, snakemake.params.tag, snakemake.output[0]
    )
