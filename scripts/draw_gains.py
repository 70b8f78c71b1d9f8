from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.gains import draw_gains

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    draw_gains(snakemake.input.single, about, snakemake.output[0])
