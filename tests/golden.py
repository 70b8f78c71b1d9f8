"""A few numbers that stand for what each tiny model gives, in training and in inference.

After raising a model's revision, record its new numbers: python tests/golden.py
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from support import conformed_heads, small_recipe

from mrmend.artifacts import NAMES, corrupt
from mrmend.networks.convolution import place
from mrmend.networks.registry import REGISTRY, build
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume
from mrmend.training import store
from mrmend.training.reconstruct import predict

RECORD = Path(__file__).with_suffix(".json")
CPU = torch.device("cpu")
# Processors round differently, and Adam magnifies that.
TOLERANCES = {"training": {"rtol": 5e-3, "atol": 2e-3}, "inference": {"rtol": 1e-3, "atol": 1e-4}}
# Each model, and a transformer in its default form too. Under its name, it has the paper's.
CASES = [*REGISTRY, "g2l fixed"]


def training(case):
    """The loss at each of four steps, and the validation scores."""
    recipe = small_recipe(model := case.split()[0], mixed_precision=False, learning_rate=1e-3)
    if case in ("g2l", "swin"):
        recipe.arguments["ends"], recipe.objective["optimiser"] = "learned", "adam"
    with tempfile.TemporaryDirectory() as folder:
        curve = store.trained(model, recipe, conformed_heads(Path(folder)), folder)["curve"]
    return [row[key] for row in curve for key in ("loss", "validation_psnr") if key in row]


def inference(case):
    """Projections of the output, for weights that do not depend on how a network starts."""
    model = case.split()[0]
    network, random = build(model, small_recipe(model).arguments).eval(), np.random.default_rng(0)
    for weights in network.parameters():
        spread = weights[0].numel() ** -0.5 if weights.ndim > 1 else 0.5
        weights.data.copy_(torch.from_numpy(random.normal(0, spread, weights.shape)))
    if model == "mend":
        network.bias_estimator.error.fill_(0.1)
    place(network, CPU)
    size, names = (64, NAMES) if model == "mend" else (32, ["noise"])
    head = phantom(0, voxel_mm=4)[0]
    clean = conform(Volume(head.voxels.astype(np.float32), head.affine), size).voxels
    probes, numbers = random.normal(0, 1, (3, *clean.shape)), []
    for name in names:
        volume = corrupt(torch.from_numpy(clean.copy()), (256 / size,) * 3, 1, [name])[0]
        output = predict(network, volume.numpy(), CPU)
        numbers += [output.mean(), output.std(), *(probes * output).sum((1, 2, 3)) / size**1.5]
    return [float(number) for number in numbers]


MEASURES = {"training": training, "inference": inference}


def main():
    torch.set_num_threads(1)
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for model in CASES:
        for kind, revision in asdict(REGISTRY[model.split()[0]].revisions).items():
            numbers, old = MEASURES[kind](model), record.get(f"{model} {kind}")
            if old is None or revision > old["revision"]:
                rounded = [float(f"{number:.6g}") for number in numbers]
                record[f"{model} {kind}"] = {"revision": revision, "numbers": rounded}
            elif not np.allclose(numbers, old["numbers"], **TOLERANCES[kind]):
                sys.exit(f"The {kind} of {model} has changed. Raise its revision in the registry.")
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
