"""Milliseconds a training step for each network, by precision and form of convolution."""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from unittest import mock

import torch

from benchmarks.speed.measure import race
from benchmarks.speed.training import recipe_of
from mrmend.core.geometry import CUBE_MM, contiguous
from mrmend.networks import REGISTRY, convolution
from mrmend.runtime import devices
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.training.objective import Batch, Sources
from mrmend.training.trainer import Trainer

OPTIONS = {  # Whether it is 16-bit, and whether convolutions are rewritten.
    "float32": (False, False),
    "float32, rewritten": (False, True),
    "16-bit": (True, False),
    "16-bit, rewritten": (True, True),
}


def stepper(model, head, option):
    """A function that takes the same two steps every time."""
    half, rewritten = OPTIONS[option]
    recipe = replace(recipe_of(model, len(head)), mixed_precision=half)
    trainer = Trainer(recipe, head.device)
    batch = Batch((head + 0.1 * torch.randn_like(head))[None, None], head[None, None], [[]])
    if trainer.objective.corrupts_its_own:
        count, spacing = recipe.batch_size, (CUBE_MM / len(head),) * 3
        batch = Sources([head] * count, [spacing] * count, recipe.artifacts)

    def steps():
        plain = mock.patch.object(convolution, "_padding", lambda layer: None)
        with nullcontext() if rewritten else plain:
            return [trainer.step(number, [batch], 1e-4) for number in range(2)]

    return steps


def compare(model, head, options):
    steppers = {option: stepper(model, head, option) for option in options}
    for steps in steppers.values():
        steps()
    return [f"{500 * seconds:.0f}" for seconds in race(*steppers.values(), rounds=5)]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--models", nargs="+", choices=REGISTRY, default=REGISTRY)
parser.add_argument("--options", nargs="+", choices=OPTIONS, default=OPTIONS)
parser.add_argument("--resolution", type=int, default=64)
arguments = parser.parse_args()
reuse_freed_memory()
cube = contiguous(conform(phantom(0)[0], arguments.resolution).voxels)
print(f"| Model | {' | '.join(arguments.options)} |")
for name in arguments.models:
    cells = compare(name, torch.from_numpy(cube).to(devices.best_device()), arguments.options)
    print(f"| {REGISTRY[name].label} | {' | '.join(cells)} |", flush=True)
