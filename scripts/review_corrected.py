from mrmend.core.logs import reporting
from mrmend.correction.batch import review_shards

with reporting(snakemake.log[0]):
    review_shards(snakemake.input, snakemake.params.folder)
