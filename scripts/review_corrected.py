from mrmend.core.job import job
from mrmend.correction.batch import review_shards

with job(snakemake.log[0]):
    review_shards(snakemake.input, snakemake.params.folder)
