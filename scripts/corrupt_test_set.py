from mrmend.core.job import job
from mrmend.evaluation.testset import corrupt_shard

with job(snakemake.log[0]):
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
