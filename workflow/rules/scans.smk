if settings["data"] == "demo":

    rule make_demo:
        """Write synthetic heads as an ADNI download."""
        output:
            DOWNLOADED,
        params:
            folder=lambda wildcards: study.download,
            subjects=settings["demo_subjects"],
        log:
            study.work + "/logs/make_demo.log",
        benchmark:
            study.work + "/benchmarks/make_demo.tsv"
        resources:
            mem_mb=1000,
            runtime=10,
        conda:
            ENVIRONMENT
        script:
            "../../scripts/make_demo.py"


if settings["data"] == "ixi":

    rule download_ixi:
        """Fetch the open IXI T1 scans (4.5 GB, CC BY-SA 3.0)."""
        localrule: True
        output:
            DOWNLOADED,
        params:
            folder=lambda wildcards: study.download,
            url=settings["ixi_url"],
        log:
            study.work + "/logs/download_ixi.log",
        benchmark:
            study.work + "/benchmarks/download_ixi.tsv"
        resources:
            mem_mb=1000,
            runtime=600,
        conda:
            ENVIRONMENT
        script:
            "../../scripts/download_ixi.py"


rule find_scans:
    """List the download, choose its T1s, and deal them into shards."""
    input:
        DOWNLOADED,
    output:
        expand(JOBS + "/plan/{shard}.json", shard=SHARDS),
    params:
        download=lambda wildcards: study.download,
        selection=study.selection,
        ignore=OWN_FOLDERS,
    log:
        JOBS + "/logs/find_scans.log",
    benchmark:
        JOBS + "/benchmarks/find_scans.tsv"
    resources:
        mem_mb=4000,
        runtime=30,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/find_scans.py"


rule convert_scans:
    """Convert one shard's DICOM and NIfTI inputs, and note why any is skipped."""
    input:
        DOWNLOADED,
        plan=JOBS + "/plan/{shard}.json",
    output:
        JOBS + "/convert/{shard}.json",
    params:
        store=lambda wildcards: study.work + "/scans",
    log:
        JOBS + "/logs/convert_scans/{shard}.log",
    benchmark:
        JOBS + "/benchmarks/convert_scans/{shard}.tsv"
    threads: 2
    resources:
        mem_mb=6000,
        runtime=120,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/convert_scans.py"


rule split_cohort:
    """Put each subject on one side: train, validation or test."""
    input:
        expand(JOBS + "/convert/{shard}.json", shard=SHARDS),
    output:
        JOBS + "/cohort.json",
    params:
        download=lambda wildcards: study.download,
    log:
        JOBS + "/logs/split_cohort.log",
    benchmark:
        JOBS + "/benchmarks/split_cohort.tsv"
    resources:
        mem_mb=1000,
        runtime=10,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/split_cohort.py"


rule conform:
    """Bring one shard's scans to the common cube."""
    input:
        JOBS + "/cohort.json",
    output:
        JOBS + "/conform/{size}-{key}-{shard}.json",
    params:
        shards=study.shards,
        store=lambda wildcards: study.conformed_store(int(wildcards.size)),
    log:
        JOBS + "/logs/conform/{size}-{key}-{shard}.log",
    benchmark:
        JOBS + "/benchmarks/conform/{size}-{key}-{shard}.tsv"
    resources:
        mem_mb=4000,
        runtime=60,
    conda:
        ENVIRONMENT
    script:
        "../../scripts/conform.py"
