rule make_demo:
    """Write synthetic heads as an ADNI download."""
    output:
        "<cohort>/demo.json",
    log:
        "<logs>/make_demo.log",
    benchmark:
        "<benchmarks>/make_demo.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=10),
    params:
        folder=lambda wildcards: study.download,
        subjects=settings["demo_subjects"],
    script:
        "../../scripts/make_demo.py"


localrules:
    download_ixi,


rule download_ixi:
    """Fetch the open IXI T1 scans (4.5 GB, CC BY-SA 3.0)."""
    output:
        "<cohort>/ixi.json",
    log:
        "<logs>/download_ixi.log",
    benchmark:
        "<benchmarks>/download_ixi.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=600),
    params:
        folder=lambda wildcards: study.download,
        url=lambda wildcards: settings["ixi_url"],
    script:
        "../../scripts/download_ixi.py"


rule find_scans:
    """List the download, choose its T1s, and deal them into shards."""
    input:
        DOWNLOADED,
    output:
        expand("<jobs>/plan/{shard}.json", shard=SHARDS),
    log:
        "<logs>/find_scans.log",
    benchmark:
        "<benchmarks>/find_scans.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=30),
    params:
        download=download,
        settings=lambda wildcards, output: study.selection,
        ignore=OWN_FOLDERS,
    script:
        "../../scripts/find_scans.py"


rule convert_scans:
    """Convert one shard's DICOM and NIfTI inputs, and note why any is skipped."""
    input:
        DOWNLOADED,
        plan="<jobs>/plan/{shard}.json",
    output:
        "<jobs>/convert/{shard}.json",
    log:
        "<logs>/convert_scans/{shard}.log",
    benchmark:
        "<benchmarks>/convert_scans/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **growing(mem_mb=6000, runtime=120),
    params:
        folder=lambda wildcards: study.converted_store(),
        salt_file=None if study.is_released else SALT_FILE,
    script:
        "../../scripts/convert_scans.py"


rule split_cohort:
    """Put each subject on one side: train, validation or test."""
    input:
        expand("<jobs>/convert/{shard}.json", shard=SHARDS),
    output:
        "<jobs>/cohort.json",
    log:
        "<logs>/split_cohort.log",
    benchmark:
        "<benchmarks>/split_cohort.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=10),
    params:
        download=download,
        stored=study.is_released,
    script:
        "../../scripts/split_cohort.py"


rule conform:
    """Bring one shard's scans to the common cube."""
    input:
        "<jobs>/cohort.json",
    output:
        manifest_of("conform"),
    log:
        log_of("conform"),
    benchmark:
        benchmark_of("conform")
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=60),
    params:
        shards=study.shards,
        store=lambda wildcards: study.conformed_store(int(wildcards.size)),
    script:
        "../../scripts/conform.py"
