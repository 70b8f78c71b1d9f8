"""The workflow's own costs: doing nothing, starting jobs, and more scans."""

import re
from collections import Counter

import pandas as pd

from benchmarks.speed.measure import MRMEND, command, row, timed
from mrmend.core.files import read_manifests
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.phantom import phantom


def overhead(study):
    """A job's start-up is its whole time, less the time for which its log says that it worked."""
    whole = starting = 0.0
    for table in study.glob("work/*/jobs-*/benchmarks/**/*.tsv"):
        name = str(table.relative_to(study))
        log = (study / name.replace("benchmarks", "logs")).with_suffix(".log")
        if worked := re.search(r"Worked for (\S+) s", log.read_text()):
            seconds, work = pd.read_csv(table, sep="\t").s[0], float(worked[1])
            if table.parent.name == "train":  # Building the network and its optimiser is start-up.
                manifest = (study / name.replace("benchmarks/", "")).with_suffix(".json")
                work = min(work, read_manifests([manifest])[0]["seconds"])
            whole, starting = whole + seconds, starting + seconds - work
    reads = Counter()
    for stage in ("reconstruct", "strip"):  # A strip manifest lists what `score` reads, too.
        for draw in read_manifests(study.glob(f"work/*/jobs-*/{stage}/*.json")):
            reads[draw["volume"]] += 1 + ("mask" in draw)
    sample = [study / path for path in reads if (study / path).exists()][:20]
    reading = timed(lambda: [read_volume(path).voxels.sum() for path in sample])[1] / len(sample)
    again = reading * (reads.total() - len(reads))
    check = f"{starting / whole:.1%} start-up, {again / whole:.1%} reading volumes again"
    row("A whole run, summed over its jobs", whole, check=check)


def growth(inputs):
    if inputs.cohort:
        scans = sorted(inputs.cohort.resolve().glob("*.nii*"))
    else:
        scans = [inputs.scratch / f"sub-{number}_T1w.nii.gz" for number in range(150)]
        for number, path in enumerate(scans):
            write_volume(path, phantom(number, voxel_mm=4)[0])
    costs = []
    for count in (15, 150):
        (folder := inputs.scratch / f"cohort{count}" / "scans").mkdir(parents=True)
        for path in scans[:count]:
            (folder / path.name).symlink_to(path)
        arguments = ("--until", "conform", "--config", "data=scans", "resolutions=64")
        costs.append(command(MRMEND, "run", *arguments, cwd=folder.parent))
    (few, less), (many, more) = costs
    check = f"{many / few:.1f}× the time and {more / less:.1f}× the memory of 15 scans"
    row("The workflow, converting and conforming 150 scans", many, check=check)


def run(inputs):
    study = inputs.study or inputs.scratch / "study"
    if not inputs.study:
        study.mkdir()
        command(MRMEND, "run", "--config", "data=demo", "models=g2l", "steps=200", cwd=study)
    idle = min(command(MRMEND, "run", cwd=study)[0] for _ in range(3))
    row("A workflow with nothing to do", idle)
    overhead(study)
    growth(inputs)
