from mrmend.core.job import job
from mrmend.figures.windows import draw_figure3, draw_figure4

with job(snakemake.log[0]):
    draw_figure3(snakemake.output.figure3[0])
    draw_figure4(snakemake.output.figure4[0])
