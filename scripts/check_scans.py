from mrmend.runtime.job import job
from mrmend.correction.checking import check_shard
from mrmend.runtime.gpus import using

with job(snakemake.log[0]), using(None):
    params, shard = snakemake.params, int(snakemake.wildcards.shard)
    batch = (params.download, params.folder, params.settings, params.ignore)
    check_shard(*batch, shard, params.shards, snakemake.output[0])
