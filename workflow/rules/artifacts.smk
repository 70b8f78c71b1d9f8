rule corrupt_test_set:
    """Corrupt one shard's test scans, once for all models."""
    input:
        same_shard("conform"),
    output:
        manifest_of("corrupt"),
    log:
        log_of("corrupt"),
    benchmark:
        benchmark_of("corrupt")
    wildcard_constraints:
        within=NO_PAIRS,
    conda:
        ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    params:
        draws=lambda wildcards: set_of(wildcards).draws,
        single_artifacts=lambda wildcards: set_of(wildcards).single_artifacts,
        seed=settings["seed"],
        settings=lambda wildcards: set_of(wildcards).artifacts,
        store=lambda wildcards: study.corrupted_store(int(wildcards.size), set_of(wildcards)),
    script:
        "../../scripts/corrupt_test_set.py"
