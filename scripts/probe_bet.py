from mrmend.runtime.job import job
from mrmend.evaluation.masks import probe

with job(snakemake.log[0]):
    probe(snakemake.input, snakemake.params.engine, snakemake.params.tag, snakemake.output[0])
