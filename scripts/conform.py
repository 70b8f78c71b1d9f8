from mrmend.runtime.job import job
from mrmend.cohorts.conformed import conform_shard

with job(snakemake.log[0]):
    names = {name: int(snakemake.wildcards[name]) for name in ("shard", "size")}
    conform_shard(snakemake.input[0], manifest=snakemake.output[0], **names, **snakemake.params)
