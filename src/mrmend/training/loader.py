"""Batches for training and validation: clean volumes from disk, corrupted on the device."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts import corrupt
from mrmend.artifacts.settings import choose, names_of
from mrmend.core.files import Record
from mrmend.core.geometry import CUBE_MM, Spacing, contiguous
from mrmend.core.hashing import derive_seed
from mrmend.scans.io import read_volume
from mrmend.training.objective import Batch, Sources
from mrmend.training.recipe import Recipe

_CACHE_BYTES = 2**31
Scan = tuple[Tensor, Spacing]


class Loader:
    """Sample number n depends on the seed, the repeat and n alone.

    So every model sees the same samples in the same order, and a resumed run goes on exactly
    where it stopped. At most 2 GB of volumes stay in memory, whatever the cohort's size.
    """

    def __init__(self, recipe: Recipe, scans: Sequence[Record], device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.sides = {
            side: sorted((s for s in scans if s["split"] == side), key=lambda s: s["scan"])
            for side in ("train", "validation")
        }
        self.spacing = (CUBE_MM / recipe.resolution,) * 3
        self._read = lru_cache(_CACHE_BYTES // (4 * recipe.resolution**3))(_read)
        self._order = lru_cache(4)(self._shuffled)

    def batches(self, first: int, paired: bool, stride: int = 1) -> Iterator[Batch]:
        """Endless training batches: number `first`, and every `stride`-th after it."""
        for loaded in self._loaded(first, paired, stride):
            samples = []
            for seed, (source, _), (target, _) in loaded:
                source = source.to(self.device)
                corrupted, applied = self._corrupt(source, seed)
                samples.append((corrupted, source if paired else target, applied))
            yield self._batch(samples)

    def sources(self, first: int, stride: int = 1) -> Iterator[Sources]:
        """The clean volumes of `batches`."""
        for loaded in self._loaded(first, True, stride):
            volumes = [volume.to(self.device) for _, (volume, _), _ in loaded]
            yield Sources(
                volumes, [spacing for _, (_, spacing), _ in loaded], self.recipe.artifacts
            )

    def _loaded(
        self, first: int, paired: bool, stride: int
    ) -> Iterator[list[tuple[int, Scan, Scan]]]:
        """Files are read one batch ahead."""
        size = self.recipe.batch_size
        with ThreadPoolExecutor(1) as reader:
            pending = reader.submit(self._load, first * size, paired)
            for start in count((first + stride) * size, stride * size):
                loaded, pending = pending.result(), reader.submit(self._load, start, paired)
                yield loaded

    def validation(self) -> Iterator[Batch]:
        """The same draws every time: Bernoulli draws, with each artifact in turn added."""
        scans, settings = self.sides["validation"], self.recipe.artifacts
        used = [name for name in names_of(settings) if settings[name]["probability"] > 0]
        for draw in range(self.recipe.validation_draws):
            scan = scans[draw % len(scans)]
            seed = derive_seed("validation", self.recipe.seed, scan["scan"], draw)
            names = choose(seed, settings) + ([used[draw % len(used)]] if used else [])
            clean = self._read(scan["clean"])[0].to(self.device)
            corrupted, applied = self._corrupt(clean, seed, names)
            yield self._batch([(corrupted, clean, applied)])

    def _load(self, start: int, paired: bool) -> list[tuple[int, Scan, Scan]]:
        scans, loaded = self.sides["train"], []
        for sample in range(start, start + self.recipe.batch_size):
            epoch, place = divmod(sample, len(scans))
            order = self._order(epoch)
            scan, other = scans[order[place]], scans[order[place - len(scans) // 2]]
            seed = derive_seed("train", self.recipe.seed, self.recipe.repeat, scan["scan"], epoch)
            source = self._read(scan["clean"])
            loaded.append((seed, source, source if paired else self._read(other["clean"])))
        return loaded

    def _shuffled(self, epoch: int) -> np.ndarray:
        seed = derive_seed("order", self.recipe.seed, self.recipe.repeat, epoch)
        return np.random.default_rng(seed).permutation(len(self.sides["train"]))

    def _corrupt(
        self, clean: Tensor, seed: int, only: list[str] | None = None
    ) -> tuple[Tensor, list[Record]]:
        return corrupt(clean, self.spacing, seed, only, self.recipe.artifacts)

    def _batch(self, samples: list[tuple[Tensor, Tensor, list[Record]]]) -> Batch:
        corrupted, clean, applied = zip(*samples, strict=True)
        targets = torch.stack(clean)[:, None].to(self.device)
        return Batch(torch.stack(corrupted)[:, None], targets, list(applied))


def _read(path: str) -> Scan:
    volume = read_volume(path)
    return torch.from_numpy(contiguous(volume.voxels)), volume.spacing
