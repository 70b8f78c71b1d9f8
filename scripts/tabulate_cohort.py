from mrmend.core.logs import reporting
from mrmend.evaluation.cohort import write_cohort_tables

with reporting(snakemake.log[0]):
    inputs, outputs = snakemake.input, snakemake.output
    write_cohort_tables(
        inputs.converted,
        inputs.cohort,
        snakemake.params.name,
        outputs.split,
        outputs.table[0],
        outputs.scans,
        outputs.skipped,
    )
