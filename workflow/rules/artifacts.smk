rule corrupt_test_set:
    """Corrupt one shard's test scans with TorchIO, once for all models."""
    input:
        same_shard("conform"),
    output:
        manifest_of("corrupt"),
    log:
        log_of("corrupt"),
    benchmark:
        benchmark_of("corrupt")
    conda:
        ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    params:
        draws=settings["draws"],
        seed=settings["seed"],
        settings=settings["artifacts"],
        store=lambda wildcards: study.corrupted_store(int(wildcards.size)),
    script:
        "../../scripts/corrupt_test_set.py"
