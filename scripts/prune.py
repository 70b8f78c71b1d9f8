from mrmend.runtime.job import job
from mrmend.evaluation.examples import prune

with job(snakemake.log[0]):
    prune(snakemake.input.reconstructed, snakemake.input.test_set, snakemake.output[0])
