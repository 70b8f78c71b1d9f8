"""A training sample of `g2l`, beside the same network in a plain PyTorch loop."""

from itertools import islice

import torch
import torchio

from benchmarks.speed.measure import CUDA, row, timed
from mrmend.networks.registry import build
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.conform import conform
from mrmend.scans.io import write_volume
from mrmend.study.models import models_of
from mrmend.study.settings import resolve
from mrmend.training.loader import Loader
from mrmend.training.recipe import Recipe
from mrmend.training.trainer import Trainer

STEPS = {64: 48, 128: 8}
ARTIFACTS = "Anisotropy Gamma BiasField Motion Spike Blur Noise Ghosting"


def recipe_of(model, size):
    settings = resolve({"data": "ixi", "resolutions": [size]})
    return Recipe(**models_of(settings)[model].recipe(settings, size, 0))


def plain_loop(recipe, path, device):
    """Seconds a sample, in eager float32, with TorchIO in a DataLoader's worker."""
    network = build(recipe.network, recipe.arguments).to(device)
    optimiser, count = torch.optim.Adam(network.parameters()), STEPS[recipe.resolution]
    transforms = [
        getattr(torchio, f"Random{name}")(p=1 / 8, include=["scan"]) for name in ARTIFACTS.split()
    ]
    subject = torchio.Subject(scan=torchio.ScalarImage(path), clean=torchio.ScalarImage(path))
    dataset = torchio.SubjectsDataset([subject] * (count + 4), torchio.Compose(transforms))
    batches = iter(torchio.SubjectsLoader(dataset, num_workers=1))

    def train(steps):
        for batch in islice(batches, steps):
            scan, clean = (batch[key]["data"].to(device) for key in ("scan", "clean"))
            optimiser.zero_grad()
            ((network(scan) - clean).square().mean() + 1e-4).log10().backward()
            optimiser.step()

    train(1)
    return timed(train, count)[1] / count


def our_loop(recipe, path, device):
    """Seconds a sample, and the simulator's seconds in that."""
    scans = [{"split": "train", "scan": "head", "clean": str(path)}]
    trainer, batches = Trainer(recipe, device), Loader(recipe, scans, device).batches(0, True)
    count = STEPS[recipe.resolution]

    def train(steps):
        for step in range(steps):
            trainer.step(step, islice(batches, 1), 1e-4)

    simulating = timed(lambda: sum(1 for _ in islice(batches, 64)))[1] / 64
    train(2)
    return timed(train, count)[1] / count, simulating


def run(inputs):
    reuse_freed_memory()  # From here on, the peers gain from it too.
    scan, cpu, cuda = inputs.scans[0], torch.device("cpu"), torch.device("cuda")
    for size in STEPS:
        recipe, path = recipe_of("g2l", size), inputs.scratch / f"{size}.nii"
        write_volume(path, conform(scan, size))
        theirs, (ours, simulating) = plain_loop(recipe, path, cpu), our_loop(recipe, path, cpu)
        gpu = plain_loop(recipe, path, cuda) / our_loop(recipe, path, cuda)[0] if CUDA else None
        check = f"the simulator is {simulating / ours:.0%} of a step"
        row(f"A `g2l` training sample, {size}³", ours, "float32 and TorchIO", theirs, check, gpu)
