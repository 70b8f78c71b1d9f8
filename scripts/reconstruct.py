from mrmend.core.logs import reporting
from mrmend.training.reconstruct import reconstruct_shard

with reporting(snakemake.log[0]):
    reconstruct_shard(
        snakemake.input.trained, snakemake.input.draws, snakemake.params.store, snakemake.output[0]
    )
