from mrmend.core.job import job
from mrmend.training.gpus import using
from mrmend.training.store import tune

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")) as processes:
    params = snakemake.params
    rates, share = params.tuning["rates"], params.tuning["share"]
    tune(
        snakemake.wildcards.model,
        params.recipe,
        rates,
        share,
        snakemake.input.conformed,
        params.stores[0],
        snakemake.output[0],
        processes,
        params.stores[1:],
    )
