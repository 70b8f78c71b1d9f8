"""How far a training run has come, and what follows from that.

The constants were set by hand.
"""

import math
from dataclasses import dataclass, field

from mrmend.core.files import Record
from mrmend.training.recipe import Recipe

_WARM_UP = 0.05  # A share of the budget.
_VALIDATION_SHARE = 0.1  # The most of a budget in minutes that validation may take.
_IMPROVING_DB = 0.1


@dataclass
class Progress:
    """The part of a checkpoint that is not tensors. `curve` has a row for each stretch of steps."""

    step: int = 0
    seconds: float = 0.0
    validation_seconds: float = 0.0
    validations: int = 0
    failures_in_a_row: int = 0
    peak_memory_mb: float = 0.0
    fell_back: bool = False  # Some steps ran on the CPU, although the run had GPUs.
    losses: list[float] = field(default_factory=list)
    curve: list[Record] = field(default_factory=list)

    def fraction(self, recipe: Recipe) -> float:
        """The share of the budget that is spent; of `minutes`, less time for a last validation."""
        if recipe.minutes is None:
            return self.step / (recipe.steps or 1)
        reserve = self.validation_seconds / max(1, self.validations)
        return self.seconds / max(1e-9, 60 * recipe.minutes - reserve)

    def learning_rate(self, recipe: Recipe) -> float:
        """The rate for the next step, under the recipe's schedule."""
        if recipe.schedule == "constant":
            return recipe.learning_rate
        done = min(1.0, self.fraction(recipe))
        warm = min(1.0, max(done, 1e-3 if recipe.minutes else 1 / (recipe.steps or 1)) / _WARM_UP)
        return recipe.learning_rate * warm * (1 + math.cos(math.pi * done)) / 2

    def validation_is_due(self, recipe: Recipe) -> bool:
        """At even shares of the budget, but within a tenth of a wall-clock budget."""
        last = self.scored()[-1]["fraction"] if self.scored() else 0.0
        due = int(self.fraction(recipe) * recipe.validations) > int(last * recipe.validations)
        affordable = self.validation_seconds <= _VALIDATION_SHARE * self.seconds
        return due and (recipe.minutes is None or affordable)

    def scored(self) -> list[Record]:
        """The rows of the curve that have a validation score."""
        return [row for row in self.curve if "validation_psnr" in row]

    def best(self, before: float = math.inf) -> Record | None:
        """The row with the highest finite validation score."""
        rows = [r for r in self.scored() if math.isfinite(r["validation_psnr"])]
        rows = [row for row in rows if row["fraction"] < before]
        return max(rows, key=lambda row: row["validation_psnr"], default=None)

    def still_improving(self) -> bool:
        """Whether the last third of the budget gained over 0.1 dB, or has the only scores."""
        best, earlier = self.best(), self.best(before=2 / 3)
        if best is None or earlier is None:
            return best is not None
        return bool(best["validation_psnr"] > earlier["validation_psnr"] + _IMPROVING_DB)
