from mrmend.runtime.job import job
from mrmend.evaluation.views import load, make

function = load(snakemake.params.function)
with job(snakemake.log[0]):
    inputs, outputs = (dict(files.items()) for files in (snakemake.input, snakemake.output))
    make(function, inputs, outputs, snakemake.params.arguments, snakemake.params.about)
