from mrmend.core.job import job
from mrmend.evaluation.kspace import run_condition
from mrmend.training.gpus import using

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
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
