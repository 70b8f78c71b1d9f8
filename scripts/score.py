from mrmend.core.logs import reporting
from mrmend.evaluation.scores import score_shard

with reporting(snakemake.log[0]):
    score_shard(snakemake.input[0], snakemake.output[0])
