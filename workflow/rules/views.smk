# Figures and tables. Each entry becomes a rule of its name.

RUNS = study.runs()
METRICS, SINGLE = "results/metrics.tsv", "results/single_artifacts.tsv"

VIEWS = {
    "tabulate_cohort": view(
        "evaluation.cohort:write_cohort_tables",
        {"converted": expand("<jobs>/convert/{n}.json", n=SHARDS), "cohort": "<jobs>/cohort.json"},
        {"name": study.name},
        split=reported("results/split.tsv", "split", "Data", "Split"),
        scans="results/scans.tsv",
        skipped="results/skipped.tsv",
        reasons=reported("results/tables/skipped.tsv", "skipped", "Data", "Skipped inputs"),
        table=table_files("cohort", "Data", "Cohort"),
    ),
    "tabulate_draws": view(
        "evaluation.metrics:write_draws",
        {"test_sets": of_runs("corrupt", RUNS, models=False)},
        table=reported("results/draws.tsv", "draws", "Data", "Test draws"),
    ),
    "tabulate_metrics": view(
        "evaluation.metrics:write_metrics",
        {
            "scores": of_runs("score", RUNS),
            "after": [study.manifest("prune", *run) for run in RUNS if study.prunes],
        },
        bernoulli=reported(METRICS, "metrics", "Data", "Scores of every draw"),
        single=SINGLE,
        floor="results/bet_floor.tsv",
    ),
    "tabulate_quality": view(
        "evaluation.summaries:write_quality",
        described(RUNS) | {"metrics": METRICS, "single": SINGLE},
        psnr=table_files("psnr", "Quality", "PSNR table", "pooled_table"),
        ssim=table_files("ssim", "Quality", "SSIM table", "pooled_table"),
        dice_gain=table_files("dice_gain", "Quality", "Dice gain table", "pooled_table"),
        gains=table_files("gains", "Quality", "Gain by artifact, table", "gains"),
    ),
    "compare_models": view(
        "evaluation.summaries:write_statistics",
        described(RUNS) | {"metrics": METRICS},
        ranks=table_files("ranking", "Comparisons", "Ranking"),
        tests=table_files("comparisons", "Comparisons", "All pairs"),
        claim=table_files("g2l_vs_swin", "Comparisons", "G2L against shifted windows"),
    ),
    "tabulate_training": view(
        "evaluation.costs:write_costs",
        described(RUNS),
        table=table_files("training", "Training", "Sizes and costs"),
        curves="results/curves.tsv",
        rates=reported(
            "results/learning_rates.tsv", "learning_rates", "Training", "Learning-rate trials"
        ),
    ),
    "draw_figure7": figure(
        "figure7", "Quality", "Figure 7", RUNS, metrics=METRICS, floor="results/bet_floor.tsv"
    ),
    "draw_figure6": figure(
        "figure6", "Quality", "Figure 6", SHOWN, volumes=of_runs("reconstruct", SHOWN, "corrupt")
    ),
    "draw_gains": figure("gains", "Quality", "Gain by artifact", RUNS, single=SINGLE),
    "draw_masks": figure(
        "masks", "Quality", "Brain masks", SHOWN, stripped=of_runs("strip", SHOWN)
    ),
    "draw_gallery": figure(
        "gallery", "Data", "Artifacts", [], test_sets=of_runs("corrupt", SHOWN, models=False)
    ),
    "draw_contact_sheet": figure("contact_sheet", "Data", "Contact sheet", [], conformed=SMALLEST),
    "draw_curves": figure("curves", "Training", "Curves", RUNS, curves="results/curves.tsv"),
    "draw_costs": figure(
        "costs",
        "Training",
        "Quality against cost",
        RUNS,
        training="results/tables/training.tsv",
        ranking="results/tables/ranking.tsv",
    ),
    "draw_windows": view(
        "figures.windows:draw_windows",
        {},
        figure3=figure_files("figure3", "Method", "Figure 3"),
        figure4=figure_files("figure4", "Method", "Figure 4"),
    ),
}


for name, entry in VIEWS.items():

    rule:
        name:
            name
        input:
            **entry["input"],
        output:
            **entry["output"],
        log:
            f"<logs>/{name}.log",
        benchmark:
            f"<benchmarks>/{name}.tsv"
        conda:
            ENVIRONMENT
        resources:
            **growing(mem_mb=4000, runtime=30),
        params:
            function=entry["function"],
            arguments=entry["arguments"],
            about=study.about() if "split" in entry["input"] else None,
        script:
            "../../scripts/view.py"
