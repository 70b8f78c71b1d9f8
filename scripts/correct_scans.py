from mrmend.core.logs import reporting
from mrmend.correction.batch import correct_shard

with reporting(snakemake.log[0]):
    correct_shard(
        snakemake.params.download,
        snakemake.params.folder,
        snakemake.params.settings,
        snakemake.params.ignore,
        int(snakemake.wildcards.shard),
        snakemake.params.shards,
        snakemake.output[0],
    )
