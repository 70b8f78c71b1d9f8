from mrmend.core.logs import reporting
from mrmend.scans.demo import write_demo

with reporting(snakemake.log[0]):
    write_demo(snakemake.params.folder, snakemake.params.subjects, snakemake.output[0])
