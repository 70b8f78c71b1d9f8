from mrmend.core.logs import reporting
from mrmend.evaluation.about import About
from mrmend.figures.sheets import draw_contact_sheet

with reporting(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split)
    draw_contact_sheet(snakemake.input.conformed, about, snakemake.output[0])
