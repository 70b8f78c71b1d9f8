from mrmend.runtime.job import job
from mrmend.cohorts.demo import write_demo

with job(snakemake.log[0]):
    write_demo(snakemake.params.folder, snakemake.params.subjects, snakemake.output[0])
