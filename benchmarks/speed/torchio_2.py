"""Print TorchIO 2's mean seconds an artifact. It cannot share a process with TorchIO 1."""

import sys
import time

import numpy as np
import torch
import torchio

assert torchio.__version__.startswith("2"), "`make bench` installs TorchIO 2 beside the other"
transforms = [
    torchio.Anisotropy(downsampling=(1.5, 5)),
    torchio.Gamma(log_gamma=(-0.3, 0.3)),
    torchio.BiasField(),
    torchio.Motion(degrees=(-10, 10), translation=(-10, 10)),
    torchio.Spike(intensity=(1, 3)),
    torchio.Blur(std=(0, 2)),
    torchio.Noise(std=(0, 0.25)),
    torchio.Ghosting(num_ghosts=(4, 10), intensity=(0.5, 1)),
]
volume = torch.from_numpy(np.load(sys.argv[1]))[None]
torch.manual_seed(0)
for transform in transforms:
    transform(volume[:, ::4, ::4, ::4].clone())
start = time.perf_counter()
for transform in transforms:
    transform(volume)
print((time.perf_counter() - start) / len(transforms))
