from mrmend.core.job import job
from mrmend.training.gpus import using
from mrmend.training.reconstruct import reconstruct_shard

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    reconstruct_shard(
        snakemake.input.trained, snakemake.input.draws, snakemake.params.store, snakemake.output[0]
    )
