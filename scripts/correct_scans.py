from mrmend.core.job import job
from mrmend.correction.batch import correct_shard
from mrmend.training.gpus import using

with job(snakemake.log[0]), using(None):
    correct_shard(
        snakemake.params.download,
        snakemake.params.folder,
        snakemake.params.settings,
        snakemake.params.ignore,
        int(snakemake.wildcards.shard),
        snakemake.params.shards,
        snakemake.output[0],
    )
