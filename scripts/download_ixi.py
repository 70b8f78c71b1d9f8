from mrmend.core.logs import reporting
from mrmend.scans.download import download_scans

with reporting(snakemake.log[0]):
    download_scans(snakemake.params.url, snakemake.params.folder, snakemake.output[0])
