"""Show that every model takes a training step and reconstructs at 256³, at a small width.

python benchmarks/full_size.py
"""

import math
import time

import numpy as np
import torch

from mrmend.artifacts import corrupt
from mrmend.runtime.devices import best_device, describe
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.study.models import models_of
from mrmend.study.settings import resolve
from mrmend.training.objective import Batch
from mrmend.training.recipe import Recipe
from mrmend.training.reconstruct import predict
from mrmend.training.trainer import Trainer

NARROW = {
    "g2l": {"embedding": 32, "layers": 2, "heads": 1},
    "swin": {"embedding": 32, "layers": 2, "heads": 1},
    "resnet": {"width": 4, "depths": [1, 1, 1, 1]},
    "densenet": {"growth": 2, "depths": [1, 1, 1, 1]},
    "vnet": {"width": 1},
    "unet": {"width": 4},
    "mobilenet": {"multiplier": 0.25},
    "cyclegan": {"width": 2, "depth": 1, "objective": {"width": 2, "identity": 0.0}},
    "bicyclegan": {"width": 2, "latent": 2, "objective": {"width": 2}},
}

device = best_device()
settings = resolve(
    {"data": "ixi", "resolutions": [256], "models": list(NARROW), "networks": NARROW}
)
clean = torch.from_numpy(conform(phantom(0)[0], 256).voxels).to(device).contiguous()
corrupted, applied = corrupt(clean, (1, 1, 1), seed=0, only=["noise"])
batch = Batch(corrupted[None, None], clean[None, None], [applied])
print(f"{describe(device)}\n\n| Model | Step (s) | Reconstruction (s) |\n|---|---|---|")
for model in models_of(settings).values():
    trainer = Trainer(Recipe(**model.recipe(settings, 256, 0)), device)
    start = time.perf_counter()
    loss = trainer.step(0, [batch], 1e-3)
    middle = time.perf_counter()
    output = predict(trainer.network.eval(), corrupted.cpu().numpy(), device)
    assert math.isfinite(loss) and output.shape == clean.shape and np.isfinite(output).all()
    print(
        f"| {model.label} | {middle - start:.1f} | {time.perf_counter() - middle:.1f} |", flush=True
    )
