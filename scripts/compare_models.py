from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.evaluation.summaries import write_statistics

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    outputs = snakemake.output
    write_statistics(
        snakemake.input.metrics, about, outputs.ranking[0], outputs.pairs[0], outputs.claim[0]
    )
