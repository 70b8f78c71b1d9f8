from mrmend.core.job import job
from mrmend.training.gpus import using
from mrmend.training.store import train

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")) as processes:
    inputs, params = snakemake.input, snakemake.params
    train(
        snakemake.wildcards.model,
        params.recipe,
        inputs.trials,
        inputs.conformed,
        params.stores[0],
        snakemake.output[0],
        processes,
        params.stores[1:],
    )
