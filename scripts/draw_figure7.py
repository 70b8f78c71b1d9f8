from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.figure7 import draw_figure7

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_figure7(snakemake.input.metrics, snakemake.input.floor, about, snakemake.output[0])
