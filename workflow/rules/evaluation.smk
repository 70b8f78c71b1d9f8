rule score:
    """Score one shard's draws: PSNR, SSIM and Dice."""
    input:
        same_shard("strip"),
    output:
        manifest_of("score"),
    log:
        log_of("score"),
    benchmark:
        benchmark_of("score")
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    script:
        "../../scripts/score.py"


rule prune:
    """Under `keep: figures`, delete a scored model's volumes, but for those that figures show."""
    input:
        scored=lambda wildcards: study.manifests("score", *run_of(wildcards)),
        reconstructed=lambda wildcards: study.manifests("reconstruct", *run_of(wildcards)),
        test_set=lambda wildcards: study.manifests("corrupt", UNCORRECTED, int(wildcards.size)),
    output:
        manifest_of("prune"),
    log:
        log_of("prune"),
    benchmark:
        benchmark_of("prune")
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=2000, runtime=30),
    script:
        "../../scripts/prune.py"
