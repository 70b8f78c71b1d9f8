rule probe_bet:
    """Try BET on one scan. No training starts until it has worked."""
    input:
        SMALLEST,
    output:
        "<jobs>/probe_bet.json",
    log:
        "<logs>/probe_bet.log",
    benchmark:
        "<benchmarks>/probe_bet.tsv"
    conda:
        BET_ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=15),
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
        manifest_of("reference"),
    log:
        log_of("reference"),
    benchmark:
        benchmark_of("reference")
    conda:
        BET_ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/strip_clean.py"


rule strip:
    """Make the masks of one shard's corrupted or corrected draws."""
    input:
        draws=volumes_to_strip,
        references=same_shard("reference"),
    output:
        manifest_of("strip"),
    log:
        log_of("strip"),
    benchmark:
        benchmark_of("strip")
    priority: 1  # Finish one model before the next, so that its volumes can be pruned.
    conda:
        BET_ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    params:
        engine=settings["bet_engine"],
        tag=study.mask_tag,
    script:
        "../../scripts/strip.py"
