"""Milliseconds a training step for each network, under each option that might speed it up."""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from unittest import mock

import torch

from benchmarks.speed.measure import race, timed
from benchmarks.speed.training import recipe_of
from mrmend.core.geometry import CUBE_MM, contiguous
from mrmend.networks import REGISTRY
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.training import convolution, hardware
from mrmend.training.objective import Batch, Sources
from mrmend.training.trainer import Trainer

OPTIONS = {  # Whether it is 16-bit, and whether convolutions are rewritten.
    "float32": (False, False),
    "float32, rewritten": (False, True),
    "16-bit": (True, False),
    "16-bit, channels-last": (True, False),
    "16-bit, compiled": (True, False),
    "16-bit, rewritten": (True, True),
}


def stepper(model, head, option):
    """A function that takes the same two steps every time."""
    half, rewritten = OPTIONS[option]
    recipe = replace(recipe_of(model, len(head)), mixed_precision=half)
    trainer = Trainer(recipe, head.device)
    network, objective = trainer.network, trainer.objective
    if "channels-last" in option:
        objective.to(memory_format=torch.channels_last_3d)
    if "compiled" in option:
        torch.compiler.reset()
        twins = [part for part in objective.children() if type(part) is type(network)]
        for part in (network.refiner, network.field) if model == "mend" else twins:
            part.compile()
    batch = Batch((head + 0.1 * torch.randn_like(head))[None, None], head[None, None], [[]])
    if objective.corrupts_its_own:
        count, spacing = recipe.batch_size, (CUBE_MM / len(head),) * 3
        batch = Sources([head] * count, [spacing] * count, recipe.artifacts)

    def steps():
        plain = mock.patch.object(convolution, "_padding", lambda layer: None)
        with nullcontext() if rewritten else plain:
            return [trainer.step(number, [batch], 1e-4) for number in range(2)]

    return steps


def compare(model, head, options):
    steppers = {option: stepper(model, head, option) for option in options}
    first = {option: timed(steps)[1] for option, steps in steppers.items()}
    for option, seconds in zip(options, race(*steppers.values(), rounds=5), strict=True):
        wait = f", after {first[option]:.0f} s" if "compiled" in option else ""
        yield f"{500 * seconds:.0f}{wait}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--models", nargs="+", choices=REGISTRY, default=REGISTRY)
parser.add_argument("--options", nargs="+", choices=OPTIONS, default=OPTIONS)
parser.add_argument("--resolution", type=int, default=64)
arguments = parser.parse_args()
hardware.reuse_freed_memory()
cube = contiguous(conform(phantom(0)[0], arguments.resolution).voxels)
print(f"| Model | {' | '.join(arguments.options)} |")
for name in arguments.models:
    cells = compare(name, torch.from_numpy(cube).to(hardware.best_device()), arguments.options)
    print(f"| {REGISTRY[name].label} | {' | '.join(cells)} |", flush=True)
