"""Milliseconds a training step for each network: in float32, bf16, channels-last, and compiled."""

import argparse
from dataclasses import replace

import torch

from benchmarks.speed.measure import timed
from benchmarks.speed.training import recipe_of
from mrmend.networks import REGISTRY
from mrmend.training import hardware
from mrmend.training.objective import Batch
from mrmend.training.trainer import Trainer

OPTIONS = ("float32", "16-bit", "channels-last", "compiled")


def measure(model, size, option):
    """The last two options are on top of 16-bit arithmetic. Also gives the first step's time."""
    device = hardware.best_device()
    trainer = Trainer(replace(recipe_of(model, size), mixed_precision=option != "float32"), device)
    if option == "channels-last":
        trainer.objective.to(memory_format=torch.channels_last_3d)
    if option == "compiled":
        torch.compiler.reset()
        trainer.network.compile()
    batch = [Batch(*torch.rand(2, 1, 1, size, size, size, device=device), [[]])]
    first = timed(trainer.step, 0, batch, 1e-4)[1]
    cell = f"{1000 * timed(trainer.step, 0, batch, 1e-4, repeats=3)[1]:.0f}"
    return f"{cell} (after {first:.0f} s)" if option == "compiled" else cell


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--models", nargs="+", default=[name for name in REGISTRY if name != "mend"])
parser.add_argument("--options", nargs="+", choices=OPTIONS, default=OPTIONS)
parser.add_argument("--resolution", type=int, default=64)
arguments = parser.parse_args()
hardware.reuse_freed_memory()
print(f"| Model | {' | '.join(arguments.options)} |")
for name in arguments.models:
    cells = [measure(name, arguments.resolution, option) for option in arguments.options]
    print(f"| {REGISTRY[name].label} | {' | '.join(cells)} |", flush=True)
