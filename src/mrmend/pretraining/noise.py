"""Teach the denoiser, at every voxel size. The chances were set by hand."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.process import replay
from mrmend.artifacts.scanner.scene import draw_protocol, log_uniform
from mrmend.core.filters import box, pool
from mrmend.core.geometry import band_limited
from mrmend.mend.networks.denoiser import Denoiser
from mrmend.pretraining.heads import Head
from mrmend.pretraining.lesson import Draw, Lesson, faults, gain, mean_in, without
from mrmend.pretraining.variety import field, varied
from mrmend.training.objective import Loss

_CHANCES = {
    "noise": 0.95,
    "zipper": 0.25,
    "partial_fourier": 0.12,
    "interpolation": 0.4,
    "zeroed_air": 0.15,
    "stripping": 0.12,
    "resampling": 0.25,
    "integers": 0.3,
}
_CROP = (64, 64, 64)
_MEANS = 2.0  # The extra weight of errors in local means, which are a small lesion's contrast.


class Denoising(Lesson):
    """The target keeps the head's own noise, so that a result is no smoother than a good scan."""

    network: Denoiser

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Draw:
        source = pick(0.2)
        voxel_mm = float(random.choice([0.55, 0.8, 1, 1, 1, 1.2])) if source.is_fine else 2.0
        side = 96 if voxel_mm == 2 else 160
        centre = random.uniform(-1, 1, 3) * (110 - side * voxel_mm / 2)
        head, brain = varied(source, random, [side] * 3, voxel_mm, centre.tolist())
        if voxel_mm == 1 and random.random() < 0.25:
            steps = [1 + int(random.random() < 0.7) for _ in range(3)]
            head, brain = band_limited(head, [side // n for n in steps]).abs_(), pool(brain, steps)
        protocol = draw_protocol(random) | {"axis": 1, "direction": [0, 1, 0]}
        protocol["readout"] = int(random.choice([0, 2]))
        strengths = {"noise": {"std": [0.012, 0.3]}, "zipper": {"std": [0.05, 0.8]}}
        records = faults(
            random, protocol, _CHANCES, interpolation={"share": [0.4, 0.9]}, **strengths
        )
        spacing = [voxel_mm] * 3
        clean = replay(head, spacing, without(records, "noise", "zipper", "integers"), brain)
        noisy = replay(head, spacing, records, brain)
        if random.random() < 0.12:  # The real part of an image, or noise that was added to a file.
            noisy = clean + torch.randn_like(clean) * log_uniform(random, [0.02, 0.35])
        shading = field(clean, 5).mul_(random.uniform(0, 0.3)).exp_()
        volumes = torch.stack([noisy * shading, clean * shading, brain + 0.15])
        return Draw(volumes, [(n - 64) // 2 for n in clean.shape])

    def batch(self, draws: list[Draw], random: np.random.Generator) -> Tensor:
        crops = [draw.crop(_CROP, random) for draw in draws]
        return torch.stack([c.permute(0, *(1 + random.permutation(3))) for c in crops], 1)

    def forward(self, batch: Tensor) -> list[Loss]:
        noisy, clean, weights = batch
        error = self.network(noisy) - clean
        floor = 0.03 * mean_in((noisy - clean).square(), weights) + 5e-5
        squares = error.square() + _MEANS * box(error).square()
        return [Loss((mean_in(squares, weights) + floor).log().mean(), [self.network])]

    def score(self, batch: Tensor) -> float:
        """The gain, mostly in the brain."""
        noisy, clean, weights = batch
        return gain(*(mean_in((v - clean).square(), weights) for v in (noisy, self.network(noisy))))
