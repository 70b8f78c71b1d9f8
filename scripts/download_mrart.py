from mrmend.runtime.job import job
from mrmend.cohorts.mrart import download_mrart

with job(snakemake.log[0]):
    download_mrart(snakemake.params.url, snakemake.params.folder, snakemake.output[0])
