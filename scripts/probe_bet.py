from mrmend.core.logs import reporting
from mrmend.evaluation.masks import probe

with reporting(snakemake.log[0]):
    probe(snakemake.input, snakemake.params.engine, snakemake.params.tag, snakemake.output[0])
