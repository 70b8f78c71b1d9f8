from mrmend.core.logs import reporting
from mrmend.evaluation.examples import prune

with reporting(snakemake.log[0]):
    prune(snakemake.input.reconstructed, snakemake.input.test_set, snakemake.output[0])
