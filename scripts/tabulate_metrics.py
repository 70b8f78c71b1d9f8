from mrmend.core.logs import reporting
from mrmend.evaluation.metrics import write_metrics

with reporting(snakemake.log[0]):
    write_metrics(
        snakemake.input, snakemake.output.metrics, snakemake.output.single, snakemake.output.floor
    )
