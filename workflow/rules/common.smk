import os

from snakemake.utils import available_cpu_count

from mrmend.evaluation import UNCORRECTED
from mrmend.study.layout import OWN_FOLDERS
from mrmend.study.resources import kspace_minutes, memory_mb, shard_minutes, training_minutes
from mrmend.study.session import Session

session = Session(config, bool(workflow.overwrite_configfiles), workflow.is_main_process)
study, settings = session.study, session.study.settings

# With neither --cores nor --jobs, use this machine. A default profile would override a cluster's.
if workflow.resource_settings.cores is None and workflow.resource_settings.nodes is None:
    workflow.resource_settings.cores = available_cpu_count()
    workflow.global_resources["_cores"] = available_cpu_count()  # The scheduler's own copy.

CORES = workflow.resource_settings.cores or 8
ENVIRONMENT = os.path.join(workflow.basedir, "envs", "mrmend.yaml")
BET_ENVIRONMENT = os.path.join(
    workflow.basedir, "envs", "fsl.yaml" if settings["bet_engine"] == "fsl" else "mrmend.yaml"
)

SHARDS = range(study.shards)
LARGEST = max(study.resolutions)
DOWNLOADED = study.downloaded()
CORRECTED = "results/corrected"

FIGURES = "figure3 figure4 figure6 figure7 gallery gains curves costs masks contact_sheet".split()
FIGURES += ["kspace"] if settings["kspace"]["by_default"] else []
TABLES = ["cohort", "psnr", "ssim", "dice_gain", "gains", "ranking", "training"]


pathvars:
    cohort=study.work,
    jobs=study.jobs,
    logs=f"{study.jobs}/logs",
    benchmarks=f"{study.jobs}/benchmarks",


wildcard_constraints:
    model=r"\w+",
    size=r"\d+",
    repeat=r"\d+",
    shard=r"\d+",
    key=r"[0-9a-f]{10}",


onstart:
    session.start()


onsuccess:
    session.finish()


def run_of(wildcards):
    """The model, resolution and repeat that a job works on."""
    return wildcards.get("model", UNCORRECTED), int(wildcards.size), int(wildcards.get("repeat", 0))


def same_shard(stage, of_model=True):
    """An input function: another stage's manifest, for this job's run and shard."""

    def manifest(wildcards):
        run = run_of(wildcards) if of_model else (UNCORRECTED, int(wildcards.size))
        return study.manifest(stage, *run).format(**wildcards)

    return manifest


def volumes_to_strip(wildcards):
    return same_shard("corrupt" if wildcards.model == UNCORRECTED else "reconstruct")(wildcards)


def all_conformed(wildcards):
    return study.manifests("conform", UNCORRECTED, int(wildcards.size))


def trials_of(wildcards):
    model, size, _ = run_of(wildcards)
    return [study.manifest("tune", model, size)] if study.is_tuned(model) else []


def of_runs(stage, runs, uncorrected_stage=None):
    """Every shard of a stage for these runs, after those of the uncorrected draws."""
    sizes = dict.fromkeys(size for _, size, _ in runs)
    first = [study.manifests(uncorrected_stage or stage, UNCORRECTED, size) for size in sizes]
    others = [study.manifests(stage, *run) for run in runs]
    return [path for paths in [*first, *others] for path in paths]


def chosen_weights():
    return ["results/weights/{}-{}-{}.safetensors".format(*run) for run in study.runs()]


def memory_for(kind):
    return lambda wildcards: memory_mb(kind, int(wildcards.size))


def minutes_for_shard(wildcards):
    return shard_minutes(int(wildcards.size), settings["draws"])


def minutes_for_training(wildcards):
    return training_minutes(study.recipe(*run_of(wildcards)))


def reported(path, caption, category, name):
    """An output that also goes into the report, under a caption from workflow/report."""
    labels = {"name": name, "format": path.rpartition(".")[2].upper()}
    return report(path, caption=f"../report/{caption}.rst", category=category, labels=labels)


def figure_files(stem, category, name):
    return [reported(f"results/{stem}.{kind}", stem, category, name) for kind in ("pdf", "png")]


def table_files(stem, category, name, caption=None):
    paths = [f"results/tables/{stem}.{kind}" for kind in ("tsv", "tex", "html")]
    return [reported(path, caption or f"{stem}_table", category, name) for path in paths]
