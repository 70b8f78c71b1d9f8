rule draw_figure7:
    """The PSNR table and the distribution of Dice gains."""
    input:
        metrics="results/metrics.tsv",
        floor="results/bet_floor.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        figure_files("figure7", "Quality", "Figure 7"),
    log:
        "<logs>/draw_figure7.log",
    benchmark:
        "<benchmarks>/draw_figure7.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_figure7.py"


rule draw_figure6:
    """Each model's absolute error on up to four test scans."""
    input:
        volumes=of_runs("reconstruct", study.runs(LARGEST, first_repeat=True), "corrupt"),
        split="results/split.tsv",
        trained=trainings(study.runs(LARGEST, first_repeat=True)),
    output:
        figure_files("figure6", "Quality", "Figure 6"),
    log:
        "<logs>/draw_figure6.log",
    benchmark:
        "<benchmarks>/draw_figure6.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_figure6.py"


rule draw_gains:
    """Each model's PSNR gain on each artifact alone."""
    input:
        single="results/single_artifacts.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        figure_files("gains", "Quality", "Gain by artifact"),
    log:
        "<logs>/draw_gains.log",
    benchmark:
        "<benchmarks>/draw_gains.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_gains.py"


rule draw_masks:
    """The brain masks behind the Dice scores."""
    input:
        stripped=of_runs("strip", study.runs(LARGEST, first_repeat=True)),
        split="results/split.tsv",
        trained=trainings(study.runs(LARGEST, first_repeat=True)),
    output:
        figure_files("masks", "Quality", "Brain masks"),
    log:
        "<logs>/draw_masks.log",
    benchmark:
        "<benchmarks>/draw_masks.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_masks.py"


rule draw_gallery:
    """The eight artifacts."""
    input:
        draws=study.manifests("corrupt", UNCORRECTED, LARGEST),
        split="results/split.tsv",
    output:
        figure_files("gallery", "Data", "Artifacts"),
    log:
        "<logs>/draw_gallery.log",
    benchmark:
        "<benchmarks>/draw_gallery.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_gallery.py"


rule draw_contact_sheet:
    """Three planes of every conformed scan."""
    input:
        conformed=study.manifests("conform", UNCORRECTED, min(study.resolutions)),
        split="results/split.tsv",
    output:
        figure_files("contact_sheet", "Data", "Contact sheet"),
    log:
        "<logs>/draw_contact_sheet.log",
    benchmark:
        "<benchmarks>/draw_contact_sheet.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_contact_sheet.py"


rule draw_curves:
    """Loss and validation PSNR against time."""
    input:
        curves="results/curves.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        figure_files("curves", "Training", "Curves"),
    log:
        "<logs>/draw_curves.log",
    benchmark:
        "<benchmarks>/draw_curves.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_curves.py"


rule draw_costs:
    """Quality against parameters, time and memory."""
    input:
        training="results/tables/training.tsv",
        ranking="results/tables/ranking.tsv",
        split="results/split.tsv",
        trained=trainings(study.runs()),
    output:
        figure_files("costs", "Training", "Quality against cost"),
    log:
        "<logs>/draw_costs.log",
    benchmark:
        "<benchmarks>/draw_costs.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        about=study.about(),
    script:
        "../../scripts/draw_costs.py"


rule draw_windows:
    """The paper's Figures 3 and 4, from the code's own windows."""
    output:
        figure3=figure_files("figure3", "Method", "Figure 3"),
        figure4=figure_files("figure4", "Method", "Figure 4"),
    log:
        "<logs>/draw_windows.log",
    benchmark:
        "<benchmarks>/draw_windows.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    script:
        "../../scripts/draw_windows.py"
