rule tune:
    """Try each learning rate for a share of the budget, on the validation subjects."""
    input:
        conformed=all_shards("conform"),
        probed=ancient("<jobs>/probe_bet.json"),
    output:
        manifest_of("tune"),
    log:
        log_of("tune"),
    benchmark:
        benchmark_of("tune")
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        **FOR_TRAINING,
    params:
        **settings["tuning"],
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        stores=model_stores,
    script:
        "../../scripts/tune.py"


rule train:
    """Train one model at one resolution, or find it in the store."""
    input:
        conformed=all_shards("conform"),
        trials=trials_of,
        probed=ancient("<jobs>/probe_bet.json"),
    output:
        manifest_of("train"),
    log:
        log_of("train"),
    benchmark:
        benchmark_of("train")
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        **FOR_TRAINING,
    params:
        recipe=lambda wildcards: study.recipe(*run_of(wildcards)),
        stores=model_stores,
        board="results/tensorboard/{model}-{size}-{repeat}",
    script:
        "../../scripts/train.py"


rule reconstruct:
    """Apply a model or a method to one shard of a test set."""
    input:
        trained=weights_of,
        draws=same_shard("corrupt"),
    output:
        manifest_of("reconstruct"),
    log:
        log_of("reconstruct"),
    benchmark:
        benchmark_of("reconstruct")
    conda:
        ENVIRONMENT
    threads: allocation.threads(1, share=2)
    resources:
        mem_mb=doubling(inference_mb),
        runtime=FOR_A_SHARD["runtime"],
        gpu=lambda job: None if job.model in ("n4", "nlm") else allocation.gpus(1),
    params:
        method=lambda job: study.methods[job.model].entry if job.model in study.methods else {},
        postprocess=settings["postprocess"],
        store=lambda job: study.reconstructed_store(job.model, int(job.size), set_of(job)),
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
        **growing(mem_mb=1000, runtime=10),
    script:
        "../../scripts/export_weights.py"
