from mrmend.core.logs import reporting
from mrmend.evaluation.metrics import write_metrics

with reporting(snakemake.log[0]):
    write_metrics(
        snakemake.input.scores,
        snakemake.output.metrics,
        snakemake.output.single,
        snakemake.output.floor,
    )
