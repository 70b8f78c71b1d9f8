"""Mend beside the other models, and without each stage. Run it in a finished study's folder."""

import argparse
import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from mrmend.core.files import read_manifests
from mrmend.core.hashing import array_digest
from mrmend.core.metrics import psnr
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.tables import read_table
from mrmend.mend.pipeline import STAGES
from mrmend.mend.stages import ORDER
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.io import read_volume
from mrmend.study.session import Session
from mrmend.training.weights import load_network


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


def ablation(mend, draws, spacing):
    """Leaving out a stage changes only the draws in which it found something."""
    untrained = copy.deepcopy(mend)
    for parameter in untrained.refiner.head.parameters():
        parameter.data.zero_()
    scores, detections, memory = [], [], {}
    remember(memory)
    for draw in draws:
        memory.clear()
        volume, clean = (torch.from_numpy(read_volume(draw[k]).voxels) for k in ("volume", "clean"))

        def score(network, only, volume=volume, clean=clean):
            result, findings = network.repair(volume, spacing, only)
            return psnr(float((result - clean).square().mean())), {f["name"] for f in findings}

        whole, found = score(mend, ORDER)
        present = {artifact["name"] for artifact in draw["applied"]}
        detections += [(name, name in present, name in found) for name in ORDER]
        if present:
            row = {"all stages": whole}
            for name in ORDER:
                others = [other for other in ORDER if other != name]
                row[f"no {name}"] = score(mend, others)[0] if name in found else whole
            refined = found & {"noise", "motion", "anisotropy"}
            scores.append(row | {"no refiner": score(untrained, ORDER)[0] if refined else whole})
    counts = pd.DataFrame(detections, columns=["artifact", "present", "found"])
    counts = pd.crosstab(counts.artifact, [counts.present, counts.found])
    return pd.DataFrame(scores).agg(["mean", "median", "count"]).T.round(2), counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resolution", type=int, default=128)
    parser.add_argument("--draws", type=int, default=4, help="of each scan, for the ablation")
    size, count = (arguments := parser.parse_args()).resolution, arguments.draws
    reuse_freed_memory()
    print(comparison(size).to_string(), flush=True)
    study = Session({}, from_file=False, main=False).study
    draws = read_manifests(study.manifests("corrupt", UNCORRECTED, size))
    mend = load_network(Path(f"results/weights/mend-{size}-0.safetensors"))
    draws = [draw for draw in draws if not draw["alone"] and draw["draw"] < count]
    for table in ablation(mend, draws, np.full(3, 256 / size)):
        print(table.to_string())
