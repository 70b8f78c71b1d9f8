rule make_demo:
    """Write synthetic heads as an ADNI download."""
    output:
        "{work}/demo.json",
    log:
        "<logs>/make_demo/{work}.log",
    benchmark:
        "<benchmarks>/make_demo/{work}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=10),
    params:
        folder=lambda wildcards: f"{wildcards.work}/download",
        subjects=settings["demo_subjects"],
    script:
        "../../scripts/make_demo.py"


localrules:
    download_ixi,


rule download_ixi:
    """Fetch the open IXI T1 scans (4.5 GB, CC BY-SA 3.0)."""
    output:
        "{work}/ixi.json",
    log:
        "<logs>/download_ixi/{work}.log",
    benchmark:
        "<benchmarks>/download_ixi/{work}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=600),
    params:
        folder=lambda wildcards: f"{wildcards.work}/download",
        url=lambda wildcards: settings["ixi_url"],
    script:
        "../../scripts/download_ixi.py"


for each in (each for each in study.test_sets.values() if each.cohort or not each.name):

    rule:
        """List a download, choose its scans, and deal them into shards."""
        name:
            f"find_scans_{each.name}".rstrip("_")
        input:
            study.cohort_of(each).downloaded,
        output:
            [f"<jobs>/{each.within}plan/{shard}.json" for shard in range(each.shards)],
        log:
            f"<logs>/{each.within}find_scans.log",
        benchmark:
            f"<benchmarks>/{each.within}find_scans.tsv"
        conda:
            ENVIRONMENT
        resources:
            **growing(mem_mb=4000, runtime=30),
        params:
            download=lambda wildcards, output, each=each: study.cohort_of(each).download,
            settings=lambda wildcards, output, each=each: study.cohort_of(each).selection,
            ignore=OWN_FOLDERS,
        script:
            "../../scripts/find_scans.py"


rule convert_scans:
    """Convert one shard's DICOM and NIfTI inputs, and note why any is skipped."""
    input:
        lambda wildcards: cohort_of(wildcards).downloaded,
        plan="<jobs>/{within}plan/{shard}.json",
    output:
        "<jobs>/{within}convert/{shard}.json",
    log:
        "<logs>/{within}convert_scans/{shard}.log",
    benchmark:
        "<benchmarks>/{within}convert_scans/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **growing(mem_mb=6000, runtime=120),
    params:
        folder=lambda wildcards: cohort_of(wildcards).store,
        salt_file=lambda wildcards: None if cohort_of(wildcards).is_released else SALT_FILE,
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
        stored=study.cohort.is_released,
        folds=study.folds,
    script:
        "../../scripts/split_cohort.py"


rule conform:
    """Bring one shard's scans to the common cube."""
    input:
        "<jobs>/{within}cohort.json",
    output:
        manifest_of("conform"),
    log:
        log_of("conform"),
    benchmark:
        benchmark_of("conform")
    wildcard_constraints:
        within=NO_PAIRS,
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=60),
    params:
        shards=lambda wildcards: set_of(wildcards).shards,
        store=lambda wildcards: study.conformed_store(int(wildcards.size), set_of(wildcards)),
    script:
        "../../scripts/conform.py"
