from mrmend.runtime.job import job
from mrmend.training.export import export_weights

with job(snakemake.log[0]):
    export_weights(snakemake.input[0], snakemake.output[0])
