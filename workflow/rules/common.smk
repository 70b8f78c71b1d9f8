import os
from functools import partial
from glob import glob

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import available_cpu_count

from mrmend import __version__
from mrmend.evaluation import SHIPPED, UNCORRECTED
from mrmend.cohorts.pseudonyms import SALT_FILE
from mrmend.study import resources as needs
from mrmend.study.cohort import OWN_FOLDERS
from mrmend.study.layout import CHECKED, CORRECTED
from mrmend.runtime.allocation import Allocation
from mrmend.study.session import Session
from mrmend.study.sizes import Sizes
from mrmend.study.stages import STAGES

# This file reads and sets a few of Snakemake's internals, all through `workflow`.
# tests/workflow/test_internals.py has a test for each.
session = Session(config, bool(workflow.overwrite_configfiles), workflow.is_main_process)
study, settings = session.study, session.study.settings
sizes = Sizes(study)

# With neither --cores nor --jobs, use this machine. In the default profile, that would hold on
# a cluster too.
if workflow.resource_settings.cores is None and workflow.resource_settings.nodes is None:
    workflow.resource_settings.cores = available_cpu_count()
    workflow.global_resources["_cores"] = available_cpu_count()  # The scheduler's own copy.

granted = workflow.global_resources.get("gpu")
allocation = Allocation.find(
    settings,
    None if workflow.resource_settings.nodes else workflow.resource_settings.cores,
    granted and granted.value,
    workflow.is_main_process,
)
if workflow.is_main_process and allocation.gpu_count:
    workflow.global_resources["gpu"] = allocation.gpu_count

ENVIRONMENT = os.path.join(
    workflow.basedir, "envs", "cuda.yaml" if allocation.gpu_count else "cpu.yaml"
)
FSL_ENVIRONMENT = os.path.join(workflow.basedir, "envs", "fsl.yaml")
BUILDS_FSL = settings["bet_engine"] == "fsl" and not settings["site_fsl"]
BET_ENVIRONMENT = FSL_ENVIRONMENT if BUILDS_FSL else ENVIRONMENT
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

SHARDS = range(study.shards)
LARGEST = max(study.resolutions)
DOWNLOADED = study.cohort.downloaded

SMALLEST = study.manifests("conform", UNCORRECTED, min(study.resolutions))


pathvars:
    cohort=study.work,
    jobs=study.jobs,
    checked=CHECKED,
    corrected=CORRECTED,
    logs=f"{study.jobs}/logs",
    benchmarks=f"{study.jobs}/benchmarks",


wildcard_constraints:
    model=r"\w+",
    size=r"\d+",
    repeat=r"\d+",
    shard=r"\d+",
    key=r"[0-9a-f]{10}",
    within=r"((test_sets|pairs)/[^/]+/)?",  # Empty, for the study's own test set.
    work=r"work/[^/]+",


NO_PAIRS = r"(test_sets/[^/]+/)?"


onstart:
    session.start(allocation, sorted({ENVIRONMENT, BET_ENVIRONMENT}) if USES_CONDA else [])
    jobs = [(job.rule.name, dict(job.wildcards)) for job in workflow.dag.needrun_jobs()]
    session.announce(jobs, sizes, allocation)


onsuccess:
    session.finish()


def manifest_of(stage):
    return f"<jobs>/{STAGES[stage].job}.json"


def log_of(stage):
    return f"<logs>/{STAGES[stage].job}.log"


def benchmark_of(stage):
    return f"<benchmarks>/{STAGES[stage].job}.tsv"


def run_of(wildcards):
    """The model, resolution and repeat that a job works on."""
    return wildcards.get("model", UNCORRECTED), int(wildcards.size), int(wildcards.get("repeat", 0))


def set_of(wildcards):
    """The test set that a job works on."""
    return study.test_set(wildcards.get("within", ""))


def cohort_of(wildcards):
    return study.cohort_of(set_of(wildcards))


def same_shard(stage):
    """An input function: another stage's manifest, for this job's run and shard."""
    return lambda job: study.manifest(stage, *run_of(job), on=set_of(job).name).format(**job)


def all_shards(stage):
    """As `same_shard`, for every shard."""
    return lambda job: study.manifests(stage, *run_of(job), on=set_of(job).name)


def weights_of(wildcards):
    return [same_shard("train")(wildcards)] if wildcards.model in study.models else []


def volumes_to_strip(wildcards):
    return same_shard("corrupt" if wildcards.model == UNCORRECTED else "reconstruct")(wildcards)


def trials_of(wildcards):
    """Each fold has its own, since one fold's validation subjects are another's test subjects."""
    model, size, number = run_of(wildcards)
    return (
        [study.manifest("tune", model, size, number % study.folds)] if study.is_tuned(model) else []
    )


def model_stores(wildcards, output):
    """Snakemake reruns no job for a change in a parameter that takes `output`."""
    return study.model_stores(wildcards.model, int(wildcards.size))


def download(wildcards, output):
    """As above: a study may move. Its manifests are named for the files in the download."""
    return cohort_of(wildcards).download


def of_runs(stage, runs, uncorrected_stage=None, models=True, on=""):
    """Every shard of a stage for these runs, after those of the uncorrected draws."""
    sizes = dict.fromkeys(size for _, size, _ in runs)
    first = [
        study.manifests(uncorrected_stage or stage, UNCORRECTED, size, on=on) for size in sizes
    ]
    others = [study.manifests(stage, *run, on=on) for run in runs if models]
    return [path for paths in [*first, *others] for path in paths]


def chosen_weights():
    return ["results/weights/{}-{}-{}.safetensors".format(*run) for run in study.trainings()]


def described(runs, on=""):
    """The inputs from which a figure or table says what it shows: see `evaluation.about`."""
    trained = [study.manifest("train", *run) for run in runs if run.model in study.models]
    inputs = {"split": "results/split.tsv", "trained": trained}
    if on or any(run.model == SHIPPED for run in runs):
        inputs["scored"] = f"{study.test_sets[on].results}/measures.tsv"
    return inputs


def view(function, input, arguments=None, **output):
    """A figure or table. `function`, in mrmend, takes each input, output and argument by name."""
    return {"function": function, "input": input, "output": output, "arguments": arguments or {}}


def figure(name, category, title, runs, on="", **input):
    """A view that `draw_<name>` in `mrmend.figures.<name>` draws."""
    files = figure_files(name, category, title, on)
    return view(f"figures.{name}:draw_{name}", described(runs, on) | input, output=files)


def doubling(need):
    """A resource that doubles with each retry, as after running out of memory or time."""
    return lambda wildcards, attempt: needs.on_attempt(need(wildcards), attempt)


def growing(**amounts):
    return {name: doubling(lambda _, amount=amount: amount) for name, amount in amounts.items()}


def of_recipe(need):
    return doubling(lambda job: need(*sizes.of(run_of(job)), bool(allocation.gpu_count)))


def side_of(job):
    """Of the volumes that a job holds. Real pairs keep their own grid."""
    return 256 if set_of(job).pairs else int(job.size)


def inference_mb(job):
    if job.model in study.methods:
        return needs.method_mb(side_of(job))
    own = needs.inference_mb(*sizes.of(run_of(job)), bool(allocation.gpu_count))
    return max(own, needs.shard_mb(side_of(job)))


FOR_A_SHARD = {
    "mem_mb": doubling(lambda job: needs.shard_mb(side_of(job))),
    "runtime": doubling(lambda job: needs.shard_minutes(side_of(job), set_of(job).draws)),
}
AT_ONCE = needs.trainings_at_once(settings, len(study.trainings()))
TRAINING_THREADS = allocation.threads(settings["gpus"], AT_ONCE)
FOR_TRAINING = {
    "mem_mb": of_recipe(needs.training_mb),
    "runtime": of_recipe(needs.training_minutes),
    "gpu": allocation.gpus(settings["gpus"]),
    "nodes": 1,  # Or Slurm may spread a job's GPUs over several machines.
}


def reported(name, caption, category, title, on=""):
    """A result that also goes into the report, under a caption from workflow/report."""
    labels = {"name": title, "format": name.rpartition(".")[2].upper()}
    place = {"category": "Test sets", "subcategory": on} if on else {"category": category}
    path = f"{study.test_sets[on].results}/{name}"
    return report(path, caption=f"../report/{caption}.rst", labels=labels, **place)


def figure_files(stem, category, title, on=""):
    return [reported(f"{stem}.{kind}", stem, category, title, on) for kind in ("pdf", "png")]


def table_files(stem, category, title, caption=None, on=""):
    names = [f"tables/{stem}.{kind}" for kind in ("tsv", "tex", "html")]
    return [reported(name, caption or f"{stem}_table", category, title, on) for name in names]
