rule strip_clean:
    """Make the reference masks of one shard's clean test scans, and BET's noise floor."""
    input:
        same_shard("conform"),
    output:
        JOBS + "/reference/{size}-{key}-{shard}.json",
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    log:
        JOBS + "/logs/strip_clean/{size}-{key}-{shard}.log",
    benchmark:
        JOBS + "/benchmarks/strip_clean/{size}-{key}-{shard}.tsv"
    priority: 1  # A missing FSL should stop the run before any training.
    resources:
        mem_mb=memory_for("volumes"),
        runtime=minutes_for_shard,
    conda:
        BET_ENVIRONMENT
    script:
        "../../scripts/strip_clean.py"


rule strip:
    """Make the masks of one shard's corrupted or corrected draws."""
    input:
        draws=volumes_to_strip,
        references=same_shard("reference", of_model=False),
    output:
        JOBS + "/strip/{model}-{size}-{repeat}-{key}-{shard}.json",
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    log:
        JOBS + "/logs/strip/{model}-{size}-{repeat}-{key}-{shard}.log",
    benchmark:
        JOBS + "/benchmarks/strip/{model}-{size}-{repeat}-{key}-{shard}.tsv"
    resources:
        mem_mb=memory_for("volumes"),
        runtime=minutes_for_shard,
    conda:
        BET_ENVIRONMENT
    script:
        "../../scripts/strip.py"
