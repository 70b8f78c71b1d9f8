from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.training import draw_costs

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_costs(snakemake.input.training, snakemake.input.ranking, about, snakemake.output[0])
