from mrmend.runtime.job import job
from mrmend.evaluation.scores import score_shard

with job(snakemake.log[0]):
    score_shard(snakemake.input[0], snakemake.params.measures, snakemake.output[0])
