from mrmend.core.job import job
from mrmend.evaluation.metrics import write_metrics

with job(snakemake.log[0]):
    write_metrics(
        snakemake.input.scores,
        snakemake.output.metrics,
        snakemake.output.single,
        snakemake.output.floor,
    )
