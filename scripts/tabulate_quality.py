from mrmend.core.job import job
from mrmend.evaluation.about import About
from mrmend.evaluation.summaries import write_gains, write_pooled

with job(snakemake.log[0]):
    about = About.read(snakemake.params.about, snakemake.input.split, snakemake.input.trained)
    for measure in ("psnr", "ssim", "dice_gain"):
        write_pooled(snakemake.input.metrics, measure, about, snakemake.output[measure][0])
    write_gains(snakemake.input.single, about, snakemake.output.gains[0])
