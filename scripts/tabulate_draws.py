from mrmend.core.job import job
from mrmend.evaluation.metrics import write_draws

with job(snakemake.log[0]):
    write_draws(snakemake.input, snakemake.output[0])
