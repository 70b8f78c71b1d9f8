from mrmend.core.logs import reporting
from mrmend.evaluation.metrics import write_draws

with reporting(snakemake.log[0]):
    write_draws(snakemake.input, snakemake.output[0])
