rule score:
    """Score one shard's draws: PSNR, SSIM and Dice."""
    input:
        same_shard("strip"),
    output:
        "<jobs>/score/{model}-{size}-{repeat}-{key}-{shard}.json",
    log:
        "<logs>/score/{model}-{size}-{repeat}-{key}-{shard}.log",
    benchmark:
        "<benchmarks>/score/{model}-{size}-{repeat}-{key}-{shard}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_for_shard,
        runtime=minutes_for_shard,
    script:
        "../../scripts/score.py"


rule prune:
    """Under `keep: figures`, delete a scored model's volumes, but for those that figures show."""
    input:
        scored=lambda wildcards: study.manifests("score", *run_of(wildcards)),
        reconstructed=lambda wildcards: study.manifests("reconstruct", *run_of(wildcards)),
        test_set=lambda wildcards: study.manifests("corrupt", UNCORRECTED, int(wildcards.size)),
    output:
        "<jobs>/prune/{model}-{size}-{repeat}-{key}.json",
    log:
        "<logs>/prune/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        "<benchmarks>/prune/{model}-{size}-{repeat}-{key}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    script:
        "../../scripts/prune.py"


rule tabulate_cohort:
    """Account for every input, and describe each side of the split."""
    input:
        converted=expand("<jobs>/convert/{shard}.json", shard=SHARDS),
        cohort="<jobs>/cohort.json",
    output:
        split=reported("results/split.tsv", "split", "Data", "Split"),
        scans="results/scans.tsv",
        skipped="results/skipped.tsv",
        reasons=reported("results/tables/skipped.tsv", "skipped", "Data", "Skipped inputs"),
        table=table_files("cohort", "Data", "Cohort"),
    log:
        "<logs>/tabulate_cohort.log",
    benchmark:
        "<benchmarks>/tabulate_cohort.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        name=lambda wildcards: study.name,
    script:
        "../../scripts/tabulate_cohort.py"


rule tabulate_metrics:
    """Gather all scores, one row a draw."""
    input:
        scores=of_runs("score", study.runs()),
        pruned=[study.manifest("prune", *run) for run in study.runs() if study.prunes],
    output:
        metrics=reported("results/metrics.tsv", "metrics", "Data", "Scores of every draw"),
        single="results/single_artifacts.tsv",
        floor="results/bet_floor.tsv",
    log:
        "<logs>/tabulate_metrics.log",
    benchmark:
        "<benchmarks>/tabulate_metrics.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    script:
        "../../scripts/tabulate_metrics.py"


rule tabulate_quality:
    """Summarise PSNR, SSIM and Dice gain, and the gain on each artifact alone."""
    input:
        metrics="results/metrics.tsv",
        single="results/single_artifacts.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        psnr=table_files("psnr", "Quality", "PSNR table", "pooled_table"),
        ssim=table_files("ssim", "Quality", "SSIM table", "pooled_table"),
        dice_gain=table_files("dice_gain", "Quality", "Dice gain table", "pooled_table"),
        gains=table_files("gains", "Quality", "Gain by artifact, table", "gains"),
    log:
        "<logs>/tabulate_quality.log",
    benchmark:
        "<benchmarks>/tabulate_quality.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/tabulate_quality.py"


rule compare_models:
    """Rank the models and test every pair, with the subject as the unit."""
    input:
        metrics="results/metrics.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        ranking=table_files("ranking", "Comparisons", "Ranking"),
        pairs=table_files("comparisons", "Comparisons", "All pairs"),
        claim=table_files("g2l_vs_swin", "Comparisons", "G2L against shifted windows"),
    log:
        "<logs>/compare_models.log",
    benchmark:
        "<benchmarks>/compare_models.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/compare_models.py"


rule tabulate_training:
    """Record each model's size, cost, curve and learning-rate trials."""
    input:
        trained=trainings(study.runs()),
        split="results/split.tsv",
    output:
        table=table_files("training", "Training", "Sizes and costs"),
        curves="results/curves.tsv",
        rates=reported(
            "results/learning_rates.tsv", "learning_rates", "Training", "Learning-rate trials"
        ),
    log:
        "<logs>/tabulate_training.log",
    benchmark:
        "<benchmarks>/tabulate_training.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/tabulate_training.py"
