from mrmend.runtime.job import job
from mrmend.runtime.gpus import using
from mrmend.training.store import tune

if __name__ == "__main__":  # A worker on another GPU imports this file again.
    with job(snakemake.log[0]), using(snakemake.resources.get("gpu")) as processes:
        params, (store, *elsewhere) = snakemake.params, snakemake.params.stores
        run = (snakemake.wildcards.model, params.recipe, params.rates, params.share)
        tune(*run, snakemake.input.conformed, store, snakemake.output[0], processes, elsewhere)
