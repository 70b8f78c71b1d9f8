from mrmend.core.logs import reporting
from mrmend.evaluation.kspace import run_condition

with reporting(snakemake.log[0]):
    params = snakemake.params
    run_condition(
        snakemake.wildcards.contrast,
        int(snakemake.wildcards.acceleration),
        params.source,
        snakemake.input.cohort,
        params.settings,
        params.seed,
        params.store,
        snakemake.output[0],
    )
