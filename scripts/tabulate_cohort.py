from mrmend.core.job import job
from mrmend.evaluation.cohort import write_cohort_tables

with job(snakemake.log[0]):
    inputs, outputs = snakemake.input, snakemake.output
    write_cohort_tables(
        inputs.converted,
        inputs.cohort,
        snakemake.params.name,
        outputs.split,
        outputs.table[0],
        outputs.scans,
        outputs.skipped,
        outputs.reasons,
    )
