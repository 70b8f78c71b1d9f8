rule strip_clean:
    """Make the reference masks of one shard's clean test scans, and BET's noise floor."""
    input:
        same_shard("conform"),
    output:
        "<jobs>/reference/{size}-{key}-{shard}.json",
    log:
        "<logs>/strip_clean/{size}-{key}-{shard}.log",
    benchmark:
        "<benchmarks>/strip_clean/{size}-{key}-{shard}.tsv"
    priority: 1  # A missing FSL should stop the run before any training.
    conda:
        BET_ENVIRONMENT
    resources:
        mem_mb=memory_for("volumes"),
        runtime=minutes_for_shard,
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/strip_clean.py"


rule strip:
    """Make the masks of one shard's corrupted or corrected draws."""
    input:
        draws=volumes_to_strip,
        references=same_shard("reference", of_model=False),
    output:
        "<jobs>/strip/{model}-{size}-{repeat}-{key}-{shard}.json",
    log:
        "<logs>/strip/{model}-{size}-{repeat}-{key}-{shard}.log",
    benchmark:
        "<benchmarks>/strip/{model}-{size}-{repeat}-{key}-{shard}.tsv"
    conda:
        BET_ENVIRONMENT
    resources:
        mem_mb=memory_for("volumes"),
        runtime=minutes_for_shard,
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/strip.py"
