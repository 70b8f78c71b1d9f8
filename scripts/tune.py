from mrmend.core.logs import reporting
from mrmend.training.store import tune

with reporting(snakemake.log[0]):
    params = snakemake.params
    rates, share = params.tuning["rates"], params.tuning["share"]
    tune(
        snakemake.wildcards.model,
        params.recipe,
        rates,
        share,
        snakemake.input,
        params.store,
        snakemake.output[0],
    )
