rule check_scans:
    """Measure one shard of the scans, as `mrmend check` does."""
    input:
        DOWNLOADED,
    output:
        "<checked>/.shards/{shard}.json",
    log:
        "<logs>/check_scans/{shard}.log",
    benchmark:
        "<benchmarks>/check_scans/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **growing(mem_mb=4000, runtime=30),
    params:
        download=download,
        settings=lambda wildcards: settings["check"],
        ignore=OWN_FOLDERS,
        shards=study.shards,
        folder=lambda wildcards: CHECKED,
        made_from=lambda wildcards: [__version__, study.listing],
    script:
        "../../scripts/check_scans.py"


rule report_checked:
    """Compare all scans in one table, and on one page, with the ratings that people have given."""
    input:
        study.shards_of(CHECKED),
        glob(f"{CHECKED}/ratings.tsv"),
    output:
        page=update("<checked>/quality.html"),
        table=update("<checked>/quality.tsv"),
        dictionary=update("<checked>/quality.json"),
    log:
        "<logs>/report_checked.log",
    benchmark:
        "<benchmarks>/report_checked.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=30),
    params:
        folder=lambda wildcards, output: os.path.dirname(output.page),
        download=download,
        settings=lambda wildcards: settings["check"],
        ignore=OWN_FOLDERS,
    script:
        "../../scripts/report_checked.py"


rule check:
    """Find the bad scans."""
    input:
        study.shards_of(CHECKED),
        rules.report_checked.output,
