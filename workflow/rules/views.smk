# Figures and tables, for results.smk. Never add an output to an entry. In a stored study, Snakemake
# would then take its other outputs for current, whatever has changed.

TRAININGS = study.trainings()


def views_of(test_set):
    """Those that every test set has, the study's own too."""
    on, results, real = test_set.name, test_set.results, bool(test_set.pairs)
    runs, shown = study.runs(), study.runs(LARGEST, first_repeat=True, on=on)
    scores = {"metrics": f"{results}/metrics.tsv", "measures": f"{results}/measures.tsv"}
    single = {"single": f"{results}/single_artifacts.tsv"} if test_set.single_artifacts else {}
    floor, table = f"{results}/bet_floor.tsv", partial(table_files, on=on)
    shards = {"scores": of_runs("score", runs, on=on)}
    pruned = [study.manifest("prune", *run, on=on) for run in runs if study.prunes]
    views = {
        "tabulate_metrics": view(
            "evaluation.metrics:write_metrics",
            shards | {"after": pruned},
            bernoulli=reported("metrics.tsv", "metrics", "Data", "Scores of every draw", on),
            floor=floor,
            **single,
        ),
        "tabulate_measures": view(
            "evaluation.metrics:write_measures",
            shards,
            {"own": list(study.measures)},
            table=reported("measures.tsv", "measures", "Data", "Further measures", on),
        ),
        "tabulate_quality": view(
            "evaluation.summaries:write_quality",
            described(runs, on) | {"metrics": scores["metrics"]},
            psnr=table("psnr", "Quality", "PSNR table", "pooled_table"),
            ssim=table("ssim", "Quality", "SSIM table", "pooled_table"),
            dice_gain=table("dice_gain", "Quality", "Dice gain table", "pooled_table"),
        ),
        "compare_models": view(
            "evaluation.summaries:write_statistics",
            described(runs, on) | scores,
            ranks=table("ranking", "Comparisons", "Ranking"),
            tests=table("comparisons", "Comparisons", "All pairs"),
            claim=table("g2l_vs_swin", "Comparisons", "G2L against shifted windows"),
        ),
        "compare_focus": view(
            "evaluation.summaries:write_focus",
            described(runs, on) | scores,
            table=table("focus", "Comparisons", "One against each other"),
        ),
        "tabulate_inference": view(
            "evaluation.costs:write_inference",
            described(runs, on) | {"measures": scores["measures"]},
            table=table("inference", "Training", "Time and memory of inference"),
        ),
        "draw_figure7": figure("figure7", "Quality", "Figure 7", runs, on, floor=floor, **scores),
        "draw_figure6": figure(
            "figure6",
            "Quality",
            "Figure 6",
            shown,
            on,
            volumes=of_runs("reconstruct", shown, "corrupt", on=on),
        ),
        "draw_masks": figure(
            "masks", "Quality", "Brain masks", shown, on, stripped=of_runs("strip", shown, on=on)
        ),
    }
    if not real:
        views["tabulate_draws"] = view(
            "evaluation.metrics:write_draws",
            {"test_sets": of_runs("corrupt", runs, models=False, on=on)},
            table=reported("draws.tsv", "draws", "Data", "Test draws", on),
        )
    if single:
        views["tabulate_gains"] = view(
            "evaluation.by_artifact:write_gains",
            described(runs, on) | single,
            output=table("gains", "Quality", "Gain by artifact, table", "gains"),
        )
        views["compare_windows"] = view(
            "evaluation.by_artifact:write_claim",
            described(runs, on) | {"metrics": scores["metrics"]} | single,
            output=table("g2l_by_artifact", "Comparisons", "G2L's lead, by artifact"),
        )
        views["draw_gains"] = figure("gains", "Quality", "Gain by artifact", runs, on, **single)
    if test_set.cohort:
        folder = f"<jobs>/{test_set.within}"
        views["tabulate_scans"] = view(
            "evaluation.cohort:write_scans",
            {
                "converted": expand(f"{folder}convert/{{n}}.json", n=range(test_set.shards)),
                "cohort": f"{folder}cohort.json",
            },
            scans=f"{results}/scans.tsv",
            skipped=f"{results}/skipped.tsv",
        )
    return {f"{name}_{on}".rstrip("_"): entry | {"on": on} for name, entry in views.items()}


VIEWS = {name: entry for each in study.test_sets.values() for name, entry in views_of(each).items()}
VIEWS |= {
    "tabulate_cohort": view(
        "evaluation.cohort:write_cohort_tables",
        {"converted": expand("<jobs>/convert/{n}.json", n=SHARDS), "cohort": "<jobs>/cohort.json"},
        {"name": study.name},
        split=reported("split.tsv", "split", "Data", "Split"),
        scans="results/scans.tsv",
        skipped="results/skipped.tsv",
        reasons=reported("tables/skipped.tsv", "skipped", "Data", "Skipped inputs"),
        table=table_files("cohort", "Data", "Cohort"),
    ),
    "draw_contact_sheet": figure("contact_sheet", "Data", "Contact sheet", [], conformed=SMALLEST),
    "draw_windows": view(
        "figures.windows:draw_windows",
        {},
        figure3=figure_files("figure3", "Method", "Figure 3"),
        figure4=figure_files("figure4", "Method", "Figure 4"),
    ),
}
if settings["single_artifacts"]:
    VIEWS["draw_gallery"] = figure(
        "gallery",
        "Data",
        "Artifacts",
        [],
        test_sets=study.manifests("corrupt", UNCORRECTED, LARGEST),
    )
if settings["single_artifacts"] and not study.prunes:
    SHOWN = study.runs(LARGEST, first_repeat=True)
    VIEWS["draw_repairs"] = figure(
        "repairs", "Quality", "Repairs", SHOWN, volumes=of_runs("reconstruct", SHOWN, "corrupt")
    )
if TRAININGS:
    VIEWS["tabulate_training"] = view(
        "evaluation.costs:write_costs",
        described(TRAININGS),
        table=table_files("training", "Training", "Sizes and costs"),
        curves="results/curves.tsv",
        rates=reported("learning_rates.tsv", "learning_rates", "Training", "Learning-rate trials"),
    )
    VIEWS["draw_curves"] = figure(
        "curves", "Training", "Curves", TRAININGS, curves="results/curves.tsv"
    )
    VIEWS["draw_costs"] = figure(
        "costs",
        "Training",
        "Quality against cost",
        TRAININGS,
        training="results/tables/training.tsv",
        ranking="results/tables/ranking.tsv",
    )
if settings["test_sets"]:
    VIEWS["draw_transfer"] = view(
        "figures.transfer:draw_transfer",
        described(TRAININGS)
        | {"measures": [f"{each.results}/measures.tsv" for each in study.test_sets.values()]},
        {"sets": [each.about() for each in study.test_sets.values()]},
        output=figure_files("transfer", "Comparisons", "Gain on each test set"),
        table=table_files("transfer", "Comparisons", "Gain on each test set, table", "transfer"),
    )
