from mrmend.runtime.job import job
from mrmend.evaluation.masks import strip_clean_shard

with job(snakemake.log[0]):
    strip_clean_shard(snakemake.input[0], **snakemake.params, manifest=snakemake.output[0])
