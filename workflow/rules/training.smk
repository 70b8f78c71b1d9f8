rule tune:
    """Try each learning rate for a share of the budget, on the validation subjects."""
    input:
        conformed=all_conformed,
        probed=ancient("<jobs>/probe_bet.json"),
    output:
        "<jobs>/tune/{model}-{size}-{repeat}-{key}.json",
    log:
        "<logs>/tune/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        "<benchmarks>/tune/{model}-{size}-{repeat}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: machine.threads(settings["gpus"])
    resources:
        mem_mb=of_recipe(needs.training_mb),
        runtime=of_recipe(needs.training_minutes),
        gpu=machine.gpus(settings["gpus"]),
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        tuning=settings["tuning"],
        stores=model_stores,
    script:
        "../../scripts/tune.py"


rule train:
    """Train one model at one resolution, or find it in the store."""
    input:
        conformed=all_conformed,
        trials=trials_of,
        probed=ancient("<jobs>/probe_bet.json"),
    output:
        "<jobs>/train/{model}-{size}-{repeat}-{key}.json",
    log:
        "<logs>/train/{model}-{size}-{repeat}-{key}.log",
    benchmark:
        "<benchmarks>/train/{model}-{size}-{repeat}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: machine.threads(settings["gpus"])
    resources:
        mem_mb=of_recipe(needs.training_mb),
        runtime=of_recipe(needs.training_minutes),
        gpu=machine.gpus(settings["gpus"]),
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        stores=model_stores,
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
    threads: machine.threads(1, share=2)
    resources:
        mem_mb=of_recipe(needs.inference_mb),
        runtime=minutes_for_shard,
        gpu=machine.gpus(1),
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
        mem_mb=growing(1000),
        runtime=growing(10),
    script:
        "../../scripts/export_weights.py"
