from mrmend.runtime.job import job
from mrmend.runtime.gpus import using
from mrmend.training.board import board
from mrmend.training.store import train

if __name__ == "__main__":  # A worker on another GPU imports this file again.
    with job(snakemake.log[0]), using(snakemake.resources.get("gpu")) as processes:
        inputs, (store, *elsewhere) = snakemake.input, snakemake.params.stores
        run = (snakemake.wildcards.model, snakemake.params.recipe, inputs.trials, inputs.conformed)
        with board(snakemake.params.board) as show:
            train(*run, store, snakemake.output[0], processes, elsewhere, show)
