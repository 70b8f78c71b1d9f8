"""Count the memory of one training step for each model of a config, without running it.

    python benchmarks/sizing.py config/paper.yaml

The step runs on fake tensors, which have shapes and no data, in bf16 mixed precision. The figure is
the peak of all live tensors: weights, gradients, Adam's moments, activations and CycleGAN's full
history. A GPU also needs its context, cuDNN's workspace and slack in the allocator.
"""

import sys
import warnings
import weakref
from dataclasses import replace
from pathlib import Path

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mrmend.core.config import read_config
from mrmend.networks import attention
from mrmend.study.models import models_of
from mrmend.study.settings import resolve
from mrmend.training import trainer
from mrmend.training.objective import Batch
from mrmend.training.recipe import Recipe
from mrmend.training.trainer import Trainer

attention._PLAIN_LOGITS = 0  # A GPU always takes the fused kernel.
trainer.place = lambda module, device: None  # Fake tensors have nowhere to move to.


class PeakMemory(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.live, self.total, self.peak = set(), 0, 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        for tensor in tree_leaves(result):
            if (
                isinstance(tensor, torch.Tensor)
                and id(storage := tensor.untyped_storage()) not in self.live
            ):
                self.live.add(id(storage))
                self.total += storage.nbytes()
                weakref.finalize(storage, self.release, id(storage), storage.nbytes())
        self.peak = max(self.peak, self.total)
        return result

    def release(self, key, size):
        self.live.discard(key)
        self.total -= size


def float32_norms(module):
    """CUDA's autocast runs normalisations in float32, where a CPU's does not."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.LayerNorm | torch.nn.InstanceNorm3d):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float())


def measure(recipe):
    """The network's parameters, and the step's peak in GB."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    history = recipe.objective.get("history", 0)
    objective = recipe.objective | ({"history": 0} if history else {})
    with mode:
        trainer = Trainer(replace(recipe, objective=objective), torch.device("cpu"))
        float32_norms(trainer.objective)
        trainer.half = torch.bfloat16
        with PeakMemory() as memory:
            volumes = [
                torch.empty(recipe.batch_size, 1, *[recipe.resolution] * 3) for _ in range(2)
            ]
            for _ in range(2):  # The second pass has the first one's gradients in memory.
                trainer._accumulate(Batch(*volumes, []))
    stored = 12 * sum(p.numel() for p in trainer.objective.parameters())
    stored += 2 * history * 4 * recipe.resolution**3
    return sum(p.numel() for p in trainer.network.parameters()), (memory.peak + stored) / 2**30


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Accessing the data pointer")
    settings = resolve(read_config(Path(sys.argv[1])) | {"data": "ixi"})
    print("| Model | S | Parameters (M) | Peak (GB) |\n|---|---|---|---|")
    for model in models_of(settings).values():
        for size in settings["resolutions"]:
            parameters, peak = measure(Recipe(**model.recipe(settings, size, 0)))
            print(f"| {model.label} | {size} | {parameters / 1e6:.1f} | {peak:.1f} |", flush=True)
