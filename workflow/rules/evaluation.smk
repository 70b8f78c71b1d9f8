rule score:
    """Score one shard's draws: PSNR, SSIM, Dice, tissue volumes and your own measures."""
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
    params:
        measures=lambda wildcards: study.measures,
    script:
        "../../scripts/score.py"


rule prune:
    """Under `keep: figures`, delete a scored model's volumes, but for those that figures show."""
    input:
        scored=all_shards("score"),
        reconstructed=all_shards("reconstruct"),
        test_set=all_shards("corrupt"),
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
