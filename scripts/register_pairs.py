from mrmend.runtime.job import job
from mrmend.evaluation.pair_set import register_shard

with job(snakemake.log[0]):
    names = {name: int(snakemake.wildcards[name]) for name in ("shard", "size")}
    study, manifest = snakemake.input.study, snakemake.output[0]
    register_shard(study=study, manifest=manifest, **names, **snakemake.params)
