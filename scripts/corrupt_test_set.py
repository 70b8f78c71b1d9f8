from mrmend.core.logs import reporting
from mrmend.evaluation.testset import corrupt_shard

with reporting(snakemake.log[0]):
    size, params = int(snakemake.wildcards.size), snakemake.params
    corrupt_shard(
        snakemake.input[0],
        size,
        params.draws,
        params.seed,
        params.artifacts,
        params.store,
        snakemake.output[0],
    )
