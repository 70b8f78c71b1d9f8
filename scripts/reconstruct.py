from mrmend.runtime.job import job
from mrmend.runtime.gpus import using
from mrmend.training.reconstruct import reconstruct_shard

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    reconstruct_shard(**snakemake.input, **snakemake.params, manifest=snakemake.output[0])
