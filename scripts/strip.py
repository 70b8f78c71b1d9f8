from mrmend.runtime.job import job
from mrmend.evaluation.masks import strip_shard

with job(snakemake.log[0]):
    strip_shard(**snakemake.input, **snakemake.params, manifest=snakemake.output[0])
