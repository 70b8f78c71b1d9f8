from mrmend.runtime.job import job
from mrmend.evaluation.reconstruction import reconstruct_shard
from mrmend.runtime.gpus import using

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    run = (snakemake.wildcards.model, int(snakemake.wildcards.repeat))
    reconstruct_shard(*run, **snakemake.input, **snakemake.params, manifest=snakemake.output[0])
