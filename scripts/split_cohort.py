from mrmend.core.logs import reporting
from mrmend.scans.split import split_cohort

with reporting(snakemake.log[0]):
    split_cohort(snakemake.input, snakemake.params.download, snakemake.output[0])
