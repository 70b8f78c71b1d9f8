# Training claims all the cores. So one model trains at a time, undisturbed, and times compare.


rule tune:
    """Try each learning rate for a share of the budget, on the validation subjects."""
    input:
        all_conformed,
    output:
        JOBS + "/tune/{model}-{size}-{repeat}-{key}.json",
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        tuning=settings["tuning"],
        store=lambda wildcards: study.model_store(wildcards.model, int(wildcards.size)),
    log:
        JOBS + "/logs/tune/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        JOBS + "/benchmarks/tune/{model}-{size}-{repeat}-{key}.tsv"
    threads: CORES
    resources:
        mem_mb=memory_for("training"),
        runtime=minutes_for_training,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/tune.py"


rule train:
    """Train one model at one resolution, or find it in the store."""
    input:
        conformed=all_conformed,
        trials=trials_of,
    output:
        JOBS + "/train/{model}-{size}-{repeat}-{key}.json",
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        store=lambda wildcards: study.model_store(wildcards.model, int(wildcards.size)),
    log:
        JOBS + "/logs/train/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        JOBS + "/benchmarks/train/{model}-{size}-{repeat}-{key}.tsv"
    threads: CORES
    resources:
        mem_mb=memory_for("training"),
        runtime=minutes_for_training,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/train.py"


rule reconstruct:
    """Apply a model to one shard of the test set."""
    input:
        trained=same_shard("train"),
        draws=same_shard("corrupt", of_model=False),
    output:
        JOBS + "/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.json",
    params:
        store=lambda wildcards: f"{study.work}/reconstructed/{wildcards.model}-{wildcards.size}",
    log:
        JOBS + "/logs/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.log",
    benchmark:
        JOBS + "/benchmarks/reconstruct/{model}-{size}-{repeat}-{key}-{shard}.tsv"
    threads: max(1, CORES // 2)
    resources:
        mem_mb=memory_for("inference"),
        runtime=minutes_for_shard,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/reconstruct.py"


rule export_weights:
    """Copy a model's best weights into the results."""
    input:
        same_shard("train"),
    output:
        "results/weights/{model}-{size}-{repeat}.safetensors",
    log:
        JOBS + "/logs/export_weights/{model}-{size}-{repeat}.log",
    benchmark:
        JOBS + "/benchmarks/export_weights/{model}-{size}-{repeat}.tsv"
    resources:
        mem_mb=1000,
        runtime=10,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/export_weights.py"
