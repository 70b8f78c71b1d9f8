"""What the shipped networks' objectives share: a stream of simulated scans, and crops of them.

A scan costs more than a step, so each is kept for a while and cropped many times.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mrmend.artifacts.scanner import process as scanner
from mrmend.core.files import Record
from mrmend.core.hashing import derive_seed
from mrmend.pretraining.heads import Head
from mrmend.training.muon import Muon
from mrmend.training.objective import Objective
from mrmend.training.recipe import Recipe

_KEPT = 24  # Scans, from which a step's crops are taken.


class Lesson(Objective):
    """A new scan is drawn at every `reuse`-th step."""

    corrupts_its_own = True

    def __init__(self, network: torch.nn.Module, reuse: float) -> None:
        super().__init__(network)
        self.reuse = reuse

    def optimiser(self, betas: tuple[float, float]) -> Muon:
        return Muon(self.parameters(), betas)

    def loader(self, recipe: Recipe, scans: list[Record], device: torch.device) -> Stream:
        return Stream(self, recipe, scans, device)

    def draw(self, pick: Callable[[float], Head], random: np.random.Generator) -> Any:
        """One simulated scan. `pick` gives a head, which has 2 mm voxels with the chance given."""
        raise NotImplementedError

    def batch(self, draws: list[Any], random: np.random.Generator) -> Any:
        """What `forward` and `score` take: a crop of each draw."""
        raise NotImplementedError


class Stream:
    """Stands in for `mrmend.training.loader.Loader`. Batch n depends on the seed and n alone."""

    def __init__(
        self, lesson: Lesson, recipe: Recipe, scans: list[Record], device: torch.device
    ) -> None:
        self.lesson, self.recipe = lesson, recipe
        self.heads = cache(
            lambda side: [Head.read(Path(s["clean"]), device) for s in scans if s["split"] == side]
        )

    def sources(self, first: int, stride: int = 1) -> Iterator[Any]:
        kept: dict[int, Any] = {}
        for step in count(first, stride):
            random = np.random.default_rng(derive_seed("crops", self.recipe.seed, step))
            oldest, size = int(step / self.lesson.reuse), self.recipe.batch_size
            numbers = oldest + random.choice(max(size, min(_KEPT, step)), size, replace=False)
            kept = {n: draw for n, draw in kept.items() if n >= oldest}
            kept |= {n: self._drawn("train", n) for n in numbers.tolist() if n not in kept}
            yield self.lesson.batch([kept[n] for n in numbers.tolist()], random)

    def validation(self) -> Iterator[Any]:
        """Of the heads that are held out; or of the training heads, if there are none."""
        side = "validation" if self.heads("validation") else "train"
        for number in range(self.recipe.validation_draws):
            draw = self._drawn(side, -1 - number, seed=0)
            yield self.lesson.batch([draw] * 2, np.random.default_rng(number))

    @torch.no_grad()
    def _drawn(self, side: str, number: int, seed: int | None = None) -> Any:
        seed = derive_seed("scan", self.recipe.seed if seed is None else seed, number)
        random, heads = np.random.default_rng(seed), self.heads(side)
        torch.manual_seed(seed)

        def pick(coarse_share: float) -> Head:
            fine = random.random() >= coarse_share
            choices = [head for head in heads if head.is_fine == fine] or heads
            return choices[random.integers(len(choices))]

        return self.lesson.draw(pick, random)


def faults(
    random: np.random.Generator, protocol: Record, chances: Mapping[str, float], **strengths: Record
) -> list[Record]:
    """Scanner-style records, each with its chance, and with other `strengths` where given."""
    return [
        scanner.draw(name, random, protocol, **strengths.get(name, {}))
        for name, chance in chances.items()
        if random.random() < chance
    ]


def without(records: list[Record], *names: str) -> list[Record]:
    return [record for record in records if record["name"] not in names]
