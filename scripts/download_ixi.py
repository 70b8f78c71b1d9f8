from mrmend.runtime.job import job
from mrmend.cohorts.download import download_scans

with job(snakemake.log[0]):
    download_scans(snakemake.params.url, snakemake.params.folder, snakemake.output[0])
