# What only a test set with scans of its own needs. The other stages serve every test set.


localrules:
    download_mrart,


rule download_mrart:
    """Fetch MR-ART's moved scans and their still twins (CC0)."""
    output:
        "{work}/mrart.json",
    log:
        "<logs>/download_mrart/{work}.log",
    benchmark:
        "<benchmarks>/download_mrart/{work}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=600),
    params:
        folder=lambda wildcards: f"{wildcards.work}/download",
        url=lambda wildcards: settings["mrart_url"],
    script:
        "../../scripts/download_mrart.py"


rule admit_cohort:
    """Make test scans of another cohort, but for the people whom the study trains on."""
    input:
        converted=lambda job: [
            f"{study.jobs}/{job.within}convert/{n}.json" for n in range(set_of(job).shards)
        ],
        study="<jobs>/cohort.json",
    output:
        "<jobs>/{within}cohort.json",
    log:
        "<logs>/{within}admit_cohort.log",
    benchmark:
        "<benchmarks>/{within}admit_cohort.tsv"
    wildcard_constraints:
        within=r"test_sets/[^/]+/",
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=1000, runtime=10),
    params:
        download=download,
        same=lambda wildcards: cohort_of(wildcards).data == study.cohort.data,
    script:
        "../../scripts/admit_cohort.py"


rule register_pairs:
    """Bring each still scan of one shard onto its moved twin."""
    input:
        lambda wildcards: set_of(wildcards).downloaded,
        study="<jobs>/cohort.json",
    output:
        manifest_of("corrupt"),
    log:
        log_of("corrupt"),
    benchmark:
        benchmark_of("corrupt")
    wildcard_constraints:
        within=r"pairs/[^/]+/",
    conda:
        ENVIRONMENT
    resources:
        **FOR_A_SHARD,
    params:
        table=lambda wildcards, output: set_of(wildcards).pairs,
        shards=lambda wildcards: set_of(wildcards).shards,
        store=lambda wildcards: f"{set_of(wildcards).work}/registered",
    script:
        "../../scripts/register_pairs.py"
