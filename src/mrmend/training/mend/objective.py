"""Mend's objective: short lessons for each of its three networks."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrmend.networks.mend.model import Mend
from mrmend.networks.mend.overview import Overview
from mrmend.networks.mend.refiner import TASKS
from mrmend.networks.mend.ringing import TYPICAL_ERROR
from mrmend.training.mend.lessons import Lesson, Rod
from mrmend.training.mend.muon import Muon
from mrmend.training.mend.shading import shaded_cube
from mrmend.training.objective import Loss, Objective, Sources

# The share of the refiner's patches for each task, under each style of artifact.
_SHARES = {
    "torchio": {"noise": 0.35, "planes": 0.43, "band": 0.22},
    "scanner": {"rician": 0.3, "ringing": 0.5, "planes": 0.2},
    "both": {"noise": 0.11, "rician": 0.17, "ringing": 0.5, "planes": 0.08, "band": 0.14},
}
_PATCH_FLOOR, _FIELD_FLOOR = 0.05, 1e-4
_VISIBLE_ERROR = 0.012
_FIELD_SHARE = 0.4  # Of the steps. The field is learned far sooner than the rest.
_FORGETTING = 0.02


class Lessons(Objective):
    """With `varied`, scans are made to look like other scanners', for weights that must travel.

    `only` limits the lessons to those on `patches`, or those on `fields`.
    """

    corrupts_its_own = True
    network: Mend

    def __init__(self, network: Mend, varied: bool, only: str | None = None) -> None:
        super().__init__(network)
        self.varied, self.only = varied, only

    def optimiser(self, betas: tuple[float, float]) -> Muon:
        return Muon(self.parameters(), betas)

    def forward(self, sources: Sources) -> list[Loss]:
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
            rods = [Rod(*scan, random, sources.artifacts, self.varied) for scan in scans]
            lessons = [rod.lesson(task) for rod, task in zip(rods, tasks, strict=True)]
        return self._refine(lessons) + (self._judge(lessons) if "ringing" in shares else 0)

    def _on_fields(self, sources: Sources, random: np.random.Generator) -> Tensor:
        with _preparing(sources):
            overviews = list(map(Overview, sources.volumes, sources.spacings))
            cubes = [shaded_cube(o, random, sources.artifacts, self.varied) for o in overviews]
            softening = max(0, random.uniform(-0.9, 0.9))
            self.network.gamma.learn(sources.volumes[0], overviews[0], softening)
        return self._read_fields(*map(torch.stack, zip(*cubes, strict=True)))

    def _refine(self, lessons: list[Lesson]) -> Tensor:
        refiner = self.network.refiner
        damaged = torch.stack([lesson.damaged for lesson in lessons])[:, None]
        clean = torch.stack([lesson.clean for lesson in lessons])[:, None]
        none = damaged.new_zeros(damaged.shape[-1])
        gaps = torch.stack([none if lesson.gaps is None else lesson.gaps for lesson in lessons])
        tasks = [lesson.task for lesson in lessons]
        for index, task in enumerate(tasks):
            refiner.practice[TASKS.index(task.name)] += 1
            if task.name == "ringing":  # At test time the judge's estimate is all there is.
                tasks[index] = task._replace(error=task.error * math.exp(0.3 * torch.randn(())))
        errors = (refiner(damaged, tasks, gaps) - clean).square().mean((1, 2, 3, 4))
        scales = errors.new_tensor([task.error for task in tasks]).square()
        return (errors / scales + _PATCH_FLOOR).log().mean()

    def _read_fields(self, shaded: Tensor, clean: Tensor, coefficients: Tensor) -> Tensor:
        reader = self.network.field
        variances = reader.spread(reader(shaded) - coefficients, clean)
        error = variances.detach().mean().sqrt()
        if error.isfinite():
            reader.error.lerp_(error, _FORGETTING)
        return 0.1 * (variances + _FIELD_FLOOR).log().mean()

    def _judge(self, lessons: list[Lesson]) -> Tensor:
        """Each moved patch is shown beside its still twin. Faint moves count for little."""
        moved = [lesson for lesson in lessons if lesson.task.name == "ringing"]
        still = [lesson.clean for lesson in lessons]
        patches = torch.stack([*(lesson.damaged for lesson in moved), *still])[:, None]
        logits, estimates = self.network.judge(patches).unbind(1)
        errors = logits.new_tensor([lesson.task.error for lesson in moved])
        truth = (torch.arange(len(patches), device=logits.device) < len(moved)).float()
        weights = functional.pad(
            (errors / _VISIBLE_ERROR).clamp(max=1) ** 2, (0, len(still)), value=0.6
        )
        missed = functional.binary_cross_entropy_with_logits(logits, truth, weights)
        misjudged = (estimates[: len(moved)] - (errors / TYPICAL_ERROR).log()).square().sum()
        return 0.3 * (missed + misjudged / len(patches))


def _preparing(sources: Sources) -> torch.autocast:
    """Lessons are made in float32, whatever the networks run in."""
    return torch.autocast(sources.volumes[0].device.type, enabled=False)
