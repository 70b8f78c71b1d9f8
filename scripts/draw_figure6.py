from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.figure6 import draw_figure6

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_figure6(snakemake.input.volumes, about, snakemake.output[0])
