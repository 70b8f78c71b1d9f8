from mrmend.core.logs import reporting
from mrmend.training.export import export_weights

with reporting(snakemake.log[0]):
    export_weights(snakemake.input[0], snakemake.output[0])
