# Training claims all the cores. So one model trains at a time, undisturbed, and times compare.


rule tune:
    """Try each learning rate for a share of the budget, on the validation subjects."""
    input:
        all_conformed,
    output:
        "<jobs>/tune/{model}-{size}-{repeat}-{key}.json",
    log:
        "<logs>/tune/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        "<benchmarks>/tune/{model}-{size}-{repeat}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CORES
    resources:
        mem_mb=memory_for("training"),
        runtime=minutes_for_training,
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        tuning=settings["tuning"],
        store=lambda wildcards: study.model_store(wildcards.model, int(wildcards.size)),
    script:
        "../../scripts/tune.py"


rule train:
    """Train one model at one resolution, or find it in the store."""
    input:
        conformed=all_conformed,
        trials=trials_of,
    output:
        "<jobs>/train/{model}-{size}-{repeat}-{key}.json",
    log:
        "<logs>/train/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        "<benchmarks>/train/{model}-{size}-{repeat}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CORES
    resources:
        mem_mb=memory_for("training"),
        runtime=minutes_for_training,
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        store=lambda wildcards: study.model_store(wildcards.model, int(wildcards.size)),
    script:
        "../../scripts/train.py"


rule reconstruct:
    """Apply a model to one shard of the test set."""
    input:
        trained=same_shard("train"),
        draws=same_shard("corrupt", of_model=False),
    output:
        "<jobs>/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.json",
    log:
        "<logs>/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.log",
    benchmark:
        "<benchmarks>/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: max(1, CORES // 2)
    resources:
        mem_mb=memory_for("inference"),
        runtime=minutes_for_shard,
    params:
        store=lambda wildcards: study.reconstructed_store(wildcards.model, int(wildcards.size)),
    script:
        "../../scripts/reconstruct.py"


rule export_weights:
    """Copy a model's best weights into the results."""
    input:
        same_shard("train"),
    output:
        "results/weights/{model}-{size}-{repeat}.safetensors",
    log:
        "<logs>/export_weights/{model}-{size}-{repeat}.log",
    benchmark:
        "<benchmarks>/export_weights/{model}-{size}-{repeat}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    script:
        "../../scripts/export_weights.py"
