from mrmend.core.job import job
from mrmend.training.gpus import using
from mrmend.training.mend.shipping import ship

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    ship(
        snakemake.input.start,
        snakemake.input.conformed,
        snakemake.params.settings,
        snakemake.params.store,
        snakemake.output[0],
    )
