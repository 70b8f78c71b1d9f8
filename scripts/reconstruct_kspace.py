from mrmend.runtime.job import job
from mrmend.evaluation.kspace import run_condition
from mrmend.runtime.gpus import using

with job(snakemake.log[0]), using(snakemake.resources.get("gpu")):
    condition = (snakemake.wildcards.contrast, int(snakemake.wildcards.acceleration))
    files = {"cohort": snakemake.input.cohort, "manifest": snakemake.output[0]}
    run_condition(*condition, **files, **snakemake.params)
