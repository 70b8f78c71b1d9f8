from mrmend.runtime.job import job
from mrmend.evaluation.kspace_tables import tabulate
from mrmend.figures.kspace import draw_kspace

with job(snakemake.log[0]):
    tabulate(snakemake.input, snakemake.output.slices, snakemake.output.table[0])
    draw_kspace(snakemake.input, snakemake.params.about, snakemake.output.figure[0])
