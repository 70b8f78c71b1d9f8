from mrmend.runtime.job import job
from mrmend.mend.training.shipping import ship
from mrmend.runtime.gpus import using

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    inputs = snakemake.input
    ship(inputs.start, inputs.conformed, **snakemake.params, output=snakemake.output[0])
