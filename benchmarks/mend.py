"""Mend beside the other models, under noise, and without each part. Run it in a study's folder."""

import argparse
import copy
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

from mrmend.core.files import read_manifests
from mrmend.core.hashing import array_digest
from mrmend.core.metrics import psnr
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.tables import read_table
from mrmend.mend import pipeline
from mrmend.mend.pipeline import STAGES
from mrmend.mend.stages import ORDER
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.io import read_volume
from mrmend.study.session import Session
from mrmend.training.weights import load_network

TABLES = ("comparison", "noise", "finishing", "ablation")
INVERTED = ("spike", "ghosting", "blur", "bias", "motion")


def comparison(size):
    draws = read_table("results/metrics.tsv").query("resolution == @size and repeat == 0")
    before = draws[draws.model == UNCORRECTED].set_index(["scan", "draw"]).psnr
    draws = draws.assign(
        gain=draws.psnr - draws.join(before.rename("old"), on=["scan", "draw"]).old
    )
    spoiled = draws[draws.artifacts != "none"]
    models = spoiled.groupby("model")
    table = {
        "mean PSNR": models.psnr.mean(),
        "median PSNR": models.psnr.median(),
        "PSNR in the head": models.psnr_head.mean(),
        "SSIM": models.ssim.mean(),
        "gain, two or more": spoiled[spoiled.artifacts.str.contains(r"\+")]
        .groupby("model")
        .gain.mean(),
        "with motion or noise": spoiled[spoiled.artifacts.str.contains("motion|noise")]
        .groupby("model")
        .psnr.mean(),
        "clean": draws[draws.artifacts == "none"].groupby("model").psnr.mean(),
        "worse by 0.5 dB": models.gain.agg(lambda gains: (gains < -0.5).sum()),
        "Dice gain": models.dice_gain.mean(),
    }
    alone = read_table("results/single_artifacts.tsv").query("resolution == @size and repeat == 0")
    gains = alone.pivot_table("psnr_gain", "artifacts", "model")
    return pd.concat([pd.DataFrame(table).T, gains]).round(3)


def remember(memory):
    """Let a stage that meets the same input again give its earlier result."""

    def remembering(name, stage):
        def run(volume, case):
            key = (name, id(case.networks), array_digest(volume.numpy()), *case.found)
            if key not in memory:
                memory[key] = stage(volume, case)
            return memory[key]

        return run

    STAGES.update({name: remembering(name, stage) for name, stage in STAGES.items()})


def volumes_of(draw):
    return [torch.from_numpy(read_volume(draw[key]).voxels) for key in ("volume", "clean")]


def score(volume, clean):
    return psnr(float((volume - clean).square().mean()))


def ablation(mend, draws, spacing):
    """Leaving out a stage changes only the draws in which it found something."""
    untrained = copy.deepcopy(mend)
    for parameter in untrained.refiner.head.parameters():
        parameter.data.zero_()
    scores, detections, memory = [], [], {}
    remember(memory)
    for draw in draws:
        memory.clear()
        volume, clean = volumes_of(draw)

        def scored(network, only, volume=volume, clean=clean):
            result, findings = network.repair(volume, spacing, only)
            return score(result, clean), {f["name"] for f in findings}

        whole, found = scored(mend, ORDER)
        present = {artifact["name"] for artifact in draw["applied"]}
        detections += [(name, name in present, name in found) for name in ORDER]
        if present:
            row = {"all stages": whole}
            for name in ORDER:
                others = [other for other in ORDER if other != name]
                row[f"no {name}"] = scored(mend, others)[0] if name in found else whole
            refined = found & {"noise", "motion", "anisotropy"}
            scores.append(row | {"no refiner": scored(untrained, ORDER)[0] if refined else whole})
    counts = pd.DataFrame(detections, columns=["artifact", "present", "found"])
    counts = pd.crosstab(counts.artifact, [counts.present, counts.found])
    return pd.DataFrame(scores).agg(["mean", "median", "count"]).T.round(2), counts


def under_noise(mend, draws, spacing):
    """Each artifact's gain alone, without and with 1% of noise after it.

    The `ceiling` is the gain of a perfect inversion, after which that noise is still to be removed.
    """
    rows = []
    for number, draw in enumerate(draws):
        volume, clean = volumes_of(draw)
        noise = 0.01 * torch.randn(clean.shape, generator=torch.manual_seed(number))
        results = {
            "no noise": (mend.repair(volume, spacing)[0], volume),
            "1% noise": (mend.repair(volume + noise, spacing)[0], volume + noise),
            "ceiling": (mend.repair(clean + noise, spacing, ["noise"])[0], volume + noise),
        }
        gains = {k: score(new, clean) - score(old, clean) for k, (new, old) in results.items()}
        rows.append({"artifact": draw["draw"]} | gains)
    return pd.DataFrame(rows).groupby("artifact").mean().round(1)


def finishing(mend, draws, spacing):
    """What Mend earns by its clamp, and by its rescaling in place of keeping the brightness."""
    rows = []
    for draw in draws:
        volume, clean = volumes_of(draw)
        result, findings = mend.repair(volume, spacing)
        with mock.patch.object(pipeline, "finished", lambda volume: volume):
            unclamped = mend.repair(volume, spacing)[0]
        unscaled = result
        if "bias" in (found := [finding["name"] for finding in findings]):
            earlier = mend.repair(volume, spacing, found[: found.index("bias")])[0]
            head = earlier > 0.15
            unscaled = result * earlier[head].median() / result[head].median()
        others = {"its clamp": unclamped, "its rescaling": unscaled}
        rows.append({k: score(result, clean) - score(other, clean) for k, other in others.items()})
    return pd.DataFrame(rows).agg(["mean", "count"]).T.round(2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resolution", type=int, default=128)
    parser.add_argument("--draws", type=int, default=4, help="of each scan")
    parser.add_argument("--scans", type=int, default=8, help="for the table under noise")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    size = (given := parser.parse_args()).resolution
    reuse_freed_memory()
    study, spacing = Session({}, from_file=False, main=False).study, np.full(3, 256 / size)
    every = read_manifests(study.manifests("corrupt", UNCORRECTED, size))
    mend = load_network(Path(f"results/weights/mend-{size}-0.safetensors"))
    draws = [draw for draw in every if not draw["alone"] and draw["draw"] < given.draws]
    scans = sorted({draw["scan"] for draw in every})[: given.scans]
    inverted = [d for d in every if d["draw"] in INVERTED and d["scan"] in scans]
    if "comparison" in given.only:
        print(comparison(size).to_string(), flush=True)
    if "noise" in given.only:
        print(under_noise(mend, inverted, spacing).to_string(), flush=True)
    if "finishing" in given.only:
        print(finishing(mend, [d for d in draws if d["applied"]], spacing).to_string(), flush=True)
    for table in ablation(mend, draws, spacing) if "ablation" in given.only else ():
        print(table.to_string())
