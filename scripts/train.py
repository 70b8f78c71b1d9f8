from mrmend.core.logs import reporting
from mrmend.training.store import train

with reporting(snakemake.log[0]):
    inputs, params = snakemake.input, snakemake.params
    train(
        snakemake.wildcards.model,
        params.recipe,
        inputs.trials,
        inputs.conformed,
        params.store,
        snakemake.output[0],
    )
