from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.figures.sheets import draw_contact_sheet

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split)
    draw_contact_sheet(snakemake.input.conformed, about, snakemake.output[0])
