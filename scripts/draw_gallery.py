from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.gallery import draw_gallery

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split)
    draw_gallery(snakemake.input.draws, about, snakemake.output[0])
