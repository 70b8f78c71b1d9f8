from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.evaluation.costs import write_costs

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    outputs = snakemake.output
    write_costs(snakemake.input.trained, about, outputs.table[0], outputs.curves, outputs.rates)
