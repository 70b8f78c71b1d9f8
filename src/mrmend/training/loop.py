"""The training loop: spend the budget, keep the best weights, and survive being stopped.

The constants were set by hand.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import Module

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, write_json
from mrmend.runtime import devices
from mrmend.runtime.host import inherited
from mrmend.runtime.logs import Interval
from mrmend.training import distributed
from mrmend.training.loader import Loader
from mrmend.training.objective import Batch, Sources
from mrmend.training.progress import Progress
from mrmend.training.recipe import Recipe
from mrmend.training.trainer import Trainer, section
from mrmend.training.weights import read_tensors, save_weights, write_tensors

logger = logging.getLogger(__name__)

WEIGHTS, SUMMARY, CHECKPOINT = "weights.safetensors", "summary.json", "checkpoint.safetensors"
CHECKPOINT_SECONDS = 60.0
CHECKPOINT_SHARE = 0.05  # The most time spent on writing them, as a share of that on training.
_EARLIER = "earlier.safetensors"  # The checkpoint before, in case the last is damaged.
_CURVE_POINTS = 100
_DIVERGED_STEPS = 25  # In a row, with gradients that are not finite.


class Run:
    """One model's training, in a folder that belongs to this recipe and these scans alone.

    It is process number `rank` of `processes`, each with a device of its own.
    """

    def __init__(
        self,
        name: str,
        recipe: Recipe,
        scans: list[Record],
        folder: Path,
        start: str | None = None,
        processes: int = 1,
        rank: int = 0,
    ) -> None:
        self.name, self.recipe, self.folder, self.processes = name, recipe, folder, processes
        self.for_rank = partial(Run, name, recipe, scans, folder, start, processes)
        self.device = devices.best_device(rank)
        self.trainer = Trainer(recipe, self.device, range(rank, recipe.accumulation, processes))
        if start:
            self.trainer.network.load_state_dict(read_tensors(start, "weights")[0])
        own = self.trainer.objective.loader(recipe, scans, self.device)
        self.loader: Loader = own or Loader(recipe, scans, self.device)
        self.progress = Progress()
        self.best: dict[str, Tensor] = {}
        self._resume()
        self.progress.fell_back |= self.device.type == "cpu" and bool(inherited().get("gpu_count"))
        objective, first = self.trainer.objective, self.progress.step * recipe.accumulation + rank
        self.batches: Iterator[Batch | Sources] = (
            self.loader.sources(first, processes)
            if objective.corrupts_its_own
            else self.loader.batches(first, objective.paired, processes)
        )

    def step(self, number: int, rate: float, all_reduce: Callable[[], None] | None = None) -> float:
        """Take optimiser step `number` on the next batches, and give its loss."""
        batches = islice(self.batches, len(self.trainer.share))
        return self.trainer.step(number, batches, rate, all_reduce)

    def _spend_budget(
        self,
        broadcast: Callable[[int, float], Callable[[], None] | None],
        show: Callable[[list[Record]], None],
    ) -> None:
        recipe, progress = self.recipe, self.progress
        self._origin = time.monotonic() - progress.seconds
        reporter, saver = Interval(), Interval(CHECKPOINT_SECONDS)
        finished = False
        while not finished:
            rate = progress.learning_rate(recipe)
            loss = self.step(progress.step, rate, broadcast(progress.step, rate))
            self._count(loss)
            finished = progress.fraction(recipe) >= 1 or self._diverged()
            self._extend_curve(finished or progress.validation_is_due(recipe))
            if finished or reporter.due():
                self._report(loss)
                show(progress.curve)
            if not finished and saver.due():
                self._checkpoint()
                writing = time.monotonic() - saver.last
                saver = Interval(max(CHECKPOINT_SECONDS, writing / CHECKPOINT_SHARE))

    def train(self, show: Callable[[list[Record]], None] = lambda curve: None) -> Record:
        """Train to the end of the budget. Write the best weights and a summary, and return that."""
        recipe, progress, objective = self.recipe, self.progress, self.trainer.objective
        with distributed.workers(self.for_rank, self.processes, objective) as broadcast:
            self._spend_budget(broadcast, show)
            state = self.best or self.trainer.network.state_dict()
            save_weights(self.folder / WEIGHTS, state, recipe)
            summary = self._summary()
            write_json(self.folder / SUMMARY, summary)
        for name in (CHECKPOINT, _EARLIER):
            (self.folder / name).unlink(missing_ok=True)
        if summary["diverged"]:
            logger.warning(
                "%s DIVERGED at step %d. Lower its learning rate.", self.name, progress.step
            )
        return summary

    def _count(self, loss: float) -> None:
        progress, finite = self.progress, math.isfinite(loss)
        progress.step += 1
        progress.seconds = time.monotonic() - self._origin
        progress.failures_in_a_row = 0 if finite else progress.failures_in_a_row + 1
        progress.losses += [loss] if finite else []
        progress.peak_memory_mb = max(progress.peak_memory_mb, devices.peak_memory_mb(self.device))

    def _diverged(self) -> bool:
        return self.progress.failures_in_a_row >= _DIVERGED_STEPS

    def _extend_curve(self, validate: bool) -> None:
        progress, fraction = self.progress, self.progress.fraction(self.recipe)
        last = progress.curve[-1]["fraction"] if progress.curve else 0.0
        if not validate and fraction - last < 1 / _CURVE_POINTS:
            return
        row = {
            "step": progress.step,
            "samples": progress.step * self.recipe.batch_size * self.recipe.accumulation,
            "seconds": progress.seconds,
            "fraction": fraction,
            "loss": fmean(progress.losses or [math.nan]),
        }
        progress.losses = []
        progress.curve.append(row)
        if validate:
            row["validation_psnr"] = self.trainer.validate(self.loader.validation())
            progress.seconds = time.monotonic() - self._origin
            progress.validation_seconds += progress.seconds - row["seconds"]
            progress.validations += 1
            if progress.best() is row:
                state = self.trainer.network.state_dict()
                self.best.clear()  # Or the host would hold two copies for a moment.
                self.best = {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def _report(self, loss: float) -> None:
        progress, best = self.progress, self.progress.best()
        done, seconds = min(1, progress.fraction(self.recipe)), progress.seconds
        loss = progress.curve[-1]["loss"] if progress.curve else loss
        state = f"{done:4.0%}, step {progress.step}, {seconds:.0f} s, loss {loss:.3g}"
        score = f", best validation PSNR {best['validation_psnr']:.2f} dB" if best else ""
        logger.info("%s: %s%s", self.name, state, score)

    def _checkpoint(self) -> None:
        tensors = self.trainer.state() | {f"best/{name}": t for name, t in self.best.items()}
        about: Record = {"progress": asdict(self.progress), "run": self.folder.name}
        about["scaler"] = self.trainer.scaler.state_dict()
        with suppress(FileNotFoundError):
            (self.folder / CHECKPOINT).replace(self.folder / _EARLIER)
        write_tensors(self.folder / CHECKPOINT, "checkpoint", tensors, about)

    def _resume(self) -> None:
        saved = [path for name in (CHECKPOINT, _EARLIER) if (path := self.folder / name).exists()]
        for path in saved:
            try:
                tensors, about = read_tensors(path, "checkpoint", self.recipe.network)
                if about.get("run", self.folder.name) != self.folder.name:
                    raise MrmendError(f"'{path}' is from other settings or other scans.")
            except MrmendError as error:
                outcome = "starting afresh" if path == saved[-1] else "trying the one before"
                logger.warning("%s: %s. %s", self.name, outcome, error)
                continue
            self.trainer.restore(tensors)
            self.trainer.scaler.load_state_dict(about["scaler"])
            self.progress, self.best = Progress(**about["progress"]), section(tensors, "best")
            logger.info("%s: resuming at step %d", self.name, self.progress.step)
            return

    def _summary(self) -> Record:
        progress, network, best = self.progress, self.trainer.network, self.progress.best()
        return {
            "recipe": asdict(self.recipe),
            "parameters": _size(network),
            "trained_parameters": _size(self.trainer.objective, only_trained=True),
            "input_skip": getattr(network, "input_skip", None),
            "learning_rate": self.recipe.learning_rate,
            "steps": progress.step,
            "samples": progress.curve[-1]["samples"],
            "seconds": progress.seconds,
            "peak_memory_mb": progress.peak_memory_mb,
            "hardware": devices.describe(self.device)
            + (f" × {self.processes}" if self.processes > 1 else ""),
            "fell_back": progress.fell_back,
            "torch": torch.__version__,
            "precision": str(self.trainer.half or "float32").removeprefix("torch."),
            "best_step": best["step"] if best else None,
            "validation_psnr": best["validation_psnr"] if best else math.nan,
            "still_improving": progress.still_improving(),
            "diverged": self._diverged()
            or not math.isfinite(progress.curve[-1]["validation_psnr"]),
            "curve": progress.curve,
        }


def _size(module: Module, only_trained: bool = False) -> int:
    return sum(p.numel() for p in module.parameters() if p.requires_grad or not only_trained)
