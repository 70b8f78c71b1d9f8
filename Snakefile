# mrmend: compare networks that remove artifacts from head MRI. Settings: config/README.md.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/scans.smk"
include: "workflow/rules/artifacts.smk"
include: "workflow/rules/test_sets.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/brainmask.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/views.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/checking.smk"
include: "workflow/rules/correction.smk"
include: "workflow/rules/kspace.smk"


rule all:
    default_target: True
    input:
        [getattr(rules, name).output for name in VIEWS],
        "results/kspace.pdf" if settings["kspace"]["by_default"] else [],
        chosen_weights(),
