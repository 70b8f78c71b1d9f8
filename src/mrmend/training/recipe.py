"""Everything that decides a model's weights, apart from the scans."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """The config's keys of the same names, resolved for one model at one resolution.

    `network` is a name in the registry, or the import path of a user's class.
    """

    network: str
    arguments: dict[str, Any]
    objective: dict[str, Any]
    resolution: int
    artifacts: dict[str, Any]
    seed: int
    repeat: int
    steps: int | None
    minutes: float | None
    learning_rate: float
    betas: list[float]
    schedule: str
    clip: float
    batch_size: int
    accumulation: int
    mixed_precision: bool
    checkpointing: bool
    validations: int
    validation_draws: int
