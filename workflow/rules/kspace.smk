localrules:
    download_ixi_t2,


use rule download_ixi as download_ixi_t2 with:
    output:
        "<cohort>/ixi-t2.json",
    log:
        "<logs>/download_ixi_t2.log",
    benchmark:
        "<benchmarks>/download_ixi_t2.tsv"
    params:
        folder=lambda wildcards: study.kspace.sources["T2"],
        url=lambda wildcards: settings["kspace"]["ixi_t2_url"],


rule reconstruct_kspace:
    """Undersample one contrast's slices at one acceleration, and score every method on them."""
    input:
        cohort=lambda wildcards: study.kspace.cohort(wildcards.contrast),
        downloaded=lambda wildcards: study.kspace.downloaded(wildcards.contrast),
    output:
        "<jobs>/kspace/{contrast}-{acceleration}-{key}.json",
    log:
        "<logs>/reconstruct_kspace/{contrast}-{acceleration}-{key}.log",
    benchmark:
        "<benchmarks>/reconstruct_kspace/{contrast}-{acceleration}-{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=needs.kspace_minutes(settings["kspace"])),
        gpu=allocation.gpus(1),
    params:
        source=lambda wildcards: study.kspace.sources[wildcards.contrast],
        settings=lambda wildcards: settings["kspace"],
        seed=settings["seed"],
        store=lambda wildcards: f"{study.work}/kspace",
    script:
        "../../scripts/reconstruct_kspace.py"


rule draw_kspace:
    """The GVTrans paper's reconstructions, error maps and table."""
    input:
        study.kspace.manifests(),
    output:
        figure=figure_files("kspace", "k-space", "GVTrans"),
        table=table_files("kspace", "k-space", "GVTrans, table", "kspace"),
        slices="results/kspace.tsv",
    log:
        "<logs>/draw_kspace.log",
    benchmark:
        "<benchmarks>/draw_kspace.tsv"
    conda:
        ENVIRONMENT
    resources:
        **growing(mem_mb=4000, runtime=30),
    params:
        about=lambda wildcards: study.kspace.about(),
    script:
        "../../scripts/draw_kspace.py"
