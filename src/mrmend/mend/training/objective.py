"""Mend's objective: a loss for each of its three networks.

The constants were set by hand.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.mend.networks.motion_detector import TYPICAL_ERROR
from mrmend.mend.networks.refiner import TASKS
from mrmend.mend.pipeline import Mend
from mrmend.mend.training.patches import Column, Sample
from mrmend.mend.training.shading import shaded_cube
from mrmend.quality.thumbnail import Thumbnail
from mrmend.training.muon import Muon
from mrmend.training.objective import Loss, Objective, Sources

# The share of the refiner's patches for each task, under each style of artifact.
_SHARES = {
    "torchio": {"noise": 0.35, "planes": 0.43, "band": 0.22},
    "scanner": {"rician": 0.3, "ringing": 0.5, "planes": 0.2},
    "both": {"noise": 0.11, "rician": 0.17, "ringing": 0.5, "planes": 0.08, "band": 0.14},
}
_PATCH_FLOOR, _FIELD_FLOOR = 0.05, 1e-4  # Added to a relative squared error, and to a variance.
_VISIBLE_ERROR = 0.012  # An RMS error under which a move counts for less.
_FIELD_SHARE = 0.4  # Of the steps. The field is learned far sooner than the rest.
_FORGETTING = 0.02  # The weight of one step in the running error.


class MendObjective(Objective):
    """With `varied`, scans are made to look like other scanners', for weights that must travel.

    `only` limits training to `patches` or to `fields`.
    """

    corrupts_its_own = True
    network: Mend

    def __init__(self, network: Mend, varied: bool, only: str | None = None) -> None:
        super().__init__(network)
        self.varied, self.only = varied, only

    def optimiser(self, betas: tuple[float, float]) -> Muon:
        return Muon(self.parameters(), betas)

    def statistics(self) -> list[Tensor]:
        network = self.network
        return [network.refiner.task_counts, network.gamma.moments, network.bias_estimator.error]

    def forward(self, sources: Sources) -> list[Loss]:
        """Corrupt the clean scans, and give the sum of the networks' losses on them."""
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        losses = [] if self.only == "fields" else [self._on_patches(sources, random)]
        if self.only == "fields" or (not self.only and random.random() < _FIELD_SHARE):
            losses.append(self._on_fields(sources, random))
        return [Loss(torch.stack(losses).sum(), [self.network])]

    def _on_patches(self, sources: Sources, random: np.random.Generator) -> Tensor:
        shares = _SHARES[str(sources.artifacts.get("style", "torchio"))]
        scans = list(zip(sources.volumes, sources.spacings, strict=True))
        tasks = random.choice(list(shares), len(scans), p=list(shares.values()))
        with _preparing(sources):
            columns = [Column(*scan, random, sources.artifacts, self.varied) for scan in scans]
            samples = [column.sample(task) for column, task in zip(columns, tasks, strict=True)]
        return self._refine(samples) + (self._detect_motion(samples) if "ringing" in shares else 0)

    def _on_fields(self, sources: Sources, random: np.random.Generator) -> Tensor:
        with _preparing(sources):
            thumbnails = list(map(Thumbnail, sources.volumes, sources.spacings, strict=True))
            cubes = [shaded_cube(o, random, sources.artifacts, self.varied) for o in thumbnails]
            softening = max(0, random.uniform(-0.9, 0.9))
            self.network.gamma.learn(sources.volumes[0], thumbnails[0], softening)
        return self._estimate_fields(*map(torch.stack, zip(*cubes, strict=True)))

    def _refine(self, samples: list[Sample]) -> Tensor:
        refiner = self.network.refiner
        damaged = torch.stack([sample.damaged for sample in samples])[:, None]
        clean = torch.stack([sample.clean for sample in samples])[:, None]
        none = damaged.new_zeros(damaged.shape[-1])
        gaps = torch.stack([none if sample.gaps is None else sample.gaps for sample in samples])
        tasks = [sample.task for sample in samples]
        for index, task in enumerate(tasks):
            refiner.task_counts[TASKS.index(task.name)] += 1
            if task.name == "ringing":  # At test time the detector's estimate is all there is.
                tasks[index] = task._replace(error=task.error * math.exp(0.3 * torch.randn(())))
        errors = (refiner(damaged, tasks, gaps) - clean).square().mean((1, 2, 3, 4))
        scales = errors.new_tensor([task.error for task in tasks]).square()
        return (errors / scales + _PATCH_FLOOR).log().mean()

    def _estimate_fields(self, shaded: Tensor, clean: Tensor, coefficients: Tensor) -> Tensor:
        estimator = self.network.bias_estimator
        variances = estimator.spread(estimator(shaded) - coefficients, clean)
        error = variances.detach().mean().sqrt()
        if error.isfinite():
            estimator.error.lerp_(error, _FORGETTING)
        return 0.1 * (variances + _FIELD_FLOOR).log().mean()

    def _detect_motion(self, samples: list[Sample]) -> Tensor:
        """Each moved patch is shown beside its still twin. Faint moves count for little."""
        moved = [sample for sample in samples if sample.task.name == "ringing"]
        still = [sample.clean for sample in samples]
        patches = torch.stack([*(sample.damaged for sample in moved), *still])[:, None]
        logits, estimates = self.network.motion_detector(patches).unbind(1)
        errors = logits.new_tensor([sample.task.error for sample in moved])
        truth = (torch.arange(len(patches), device=logits.device) < len(moved)).float()
        weights = functional.pad(
            (errors / _VISIBLE_ERROR).clamp(max=1) ** 2, (0, len(still)), value=0.6
        )
        missed = functional.binary_cross_entropy_with_logits(logits, truth, weights)
        squared_error = (estimates[: len(moved)] - (errors / TYPICAL_ERROR).log()).square().sum()
        return 0.3 * (missed + squared_error / len(patches))


def _preparing(sources: Sources) -> torch.autocast:
    """Samples are made in float32, whatever the networks run in."""
    return torch.autocast(sources.volumes[0].device.type, enabled=False)
