from mrmend.runtime.job import job
from mrmend.evaluation.testset import corrupt_shard

with job(snakemake.log[0]):
    size = int(snakemake.wildcards.size)
    corrupt_shard(snakemake.input[0], size, manifest=snakemake.output[0], **snakemake.params)
