from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.training import draw_curves

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_curves(snakemake.input.curves, about, snakemake.output[0])
