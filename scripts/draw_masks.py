from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.sheets import draw_masks

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_masks(snakemake.input.stripped, about, snakemake.output[0])
