rule probe_bet:
    """Try BET on one scan. No training starts until it has worked."""
    input:
        study.manifests("conform", UNCORRECTED, min(study.resolutions)),
    output:
        "<jobs>/probe_bet.json",
    log:
        "<logs>/probe_bet.log",
    benchmark:
        "<benchmarks>/probe_bet.tsv"
    conda:
        BET_ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/probe_bet.py"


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
    conda:
        BET_ENVIRONMENT
    resources:
        mem_mb=memory_for_shard,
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
    priority: 1  # Finish one model before the next, so that its volumes can be pruned.
    conda:
        BET_ENVIRONMENT
    resources:
        mem_mb=memory_for_shard,
        runtime=minutes_for_shard,
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/strip.py"
