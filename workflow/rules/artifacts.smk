rule corrupt_test_set:
    """Corrupt one shard's test scans with TorchIO, once for all models."""
    input:
        same_shard("conform"),
    output:
        "<jobs>/corrupt/{size}-{key}-{shard}.json",
    log:
        "<logs>/corrupt_test_set/{size}-{key}-{shard}.log",
    benchmark:
        "<benchmarks>/corrupt_test_set/{size}-{key}-{shard}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_for_shard,
        runtime=minutes_for_shard,
    params:
        draws=settings["draws"],
        seed=settings["seed"],
        artifacts=settings["artifacts"],
        store=lambda wildcards: study.corrupted_store(int(wildcards.size)),
    script:
        "../../scripts/corrupt_test_set.py"


rule tabulate_draws:
    """Record the parameters of every test draw."""
    input:
        [study.manifests("corrupt", UNCORRECTED, size) for size in study.resolutions],
    output:
        reported("results/draws.tsv", "draws", "Data", "Test draws"),
    log:
        "<logs>/tabulate_draws.log",
    benchmark:
        "<benchmarks>/tabulate_draws.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    script:
        "../../scripts/tabulate_draws.py"
