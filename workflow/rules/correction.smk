rule correct_scans:
    """Repair one shard of the scans on their own grids, as `mrmend correct` does."""
    input:
        DOWNLOADED,
        settings["correct"]["model"] or [],
    output:
        "<corrected>/.shards/{shard}.json",
    log:
        "<logs>/correct_scans/{shard}.log",
    benchmark:
        "<benchmarks>/correct_scans/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **growing(mem_mb=8000, runtime=120),
    params:
        download=download,
        settings=lambda wildcards: settings["correct"],
        ignore=OWN_FOLDERS,
        shards=study.shards,
        folder=lambda wildcards: CORRECTED,
        made_from=lambda wildcards: [__version__, study.listing],
    script:
        "../../scripts/correct_scans.py"


rule review_corrected:
    """Review all repaired scans on one page."""
    input:
        study.shards_of(CORRECTED),
    output:
        page=update("<corrected>/review.html"),
        table=update("<corrected>/review.tsv"),
    log:
        "<logs>/review_corrected.log",
    benchmark:
        "<benchmarks>/review_corrected.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=30),
    params:
        folder=lambda wildcards, output: os.path.dirname(output.page),
        download=download,
        ignore=OWN_FOLDERS,
    script:
        "../../scripts/review_corrected.py"


rule correct:
    """Repair every scan, and review them."""
    input:
        study.shards_of(CORRECTED),
        rules.review_corrected.output,


rule shipped_weights:
    """Teach the comparison's Mend other scanners and both styles of artifact."""
    input:
        start=lambda wildcards: study.trained_mend(),
        conformed=study.manifests("conform", UNCORRECTED, LARGEST),
        scans=settings["shipped"]["scans"],
    output:
        "results/weights/shipped.safetensors",
    log:
        "<logs>/shipped_weights.log",
    benchmark:
        "<benchmarks>/shipped_weights.tsv"
    conda:
        ENVIRONMENT
    threads: allocation.threads(1)
    resources:
        **growing(mem_mb=8000, runtime=20 + settings["shipped"]["steps"] // 100),
        gpu=allocation.gpus(1),
    params:
        settings=lambda wildcards: settings["shipped"],
        store=lambda wildcards: f"{study.work}/shipped",
    script:
        "../../scripts/shipped_weights.py"
