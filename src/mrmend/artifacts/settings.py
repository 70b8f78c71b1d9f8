"""The artifacts' order, probabilities and strengths, and the choice of which to apply."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mrmend.core.errors import unknown_choice

Settings = Mapping[str, Mapping[str, Any]]

# Strengths are the arguments of TorchIO's random transforms, at its defaults; a pair is a range.
DEFAULTS: Settings = {
    "anisotropy": {"probability": 0.125, "axes": [0, 1, 2], "downsampling": [1.5, 5]},
    "gamma": {"probability": 0.125, "log_gamma": [-0.3, 0.3]},
    "bias": {"probability": 0.125, "coefficients": [-0.5, 0.5], "order": 3},
    "motion": {
        "probability": 0.125,
        "degrees": [-10, 10],
        "translation": [-10, 10],
        "num_transforms": 2,
    },
    "spike": {"probability": 0.125, "num_spikes": [1, 1], "intensity": [1, 3]},
    "blur": {"probability": 0.125, "std": [0, 2]},
    "noise": {"probability": 0.125, "mean": [0, 0], "std": [0, 0.25]},
    "ghosting": {
        "probability": 0.125,
        "num_ghosts": [4, 10],
        "axes": [0, 1, 2],
        "intensity": [0.5, 1],
    },
}
NAMES = tuple(DEFAULTS)


def choose(seed: int, settings: Settings, only: Iterable[str] | None = None) -> list[str]:
    """The artifacts of one draw, in order: each with its own probability, or exactly `only`."""
    if only is None:
        chances = np.random.default_rng([seed, len(NAMES)]).random(len(NAMES))
        return [n for n, u in zip(NAMES, chances, strict=True) if u < settings[n]["probability"]]
    wanted = [only] if isinstance(only, str) else list(only)
    for name in wanted:
        if name not in NAMES:
            raise unknown_choice("artifact", name, NAMES)
    return [name for name in NAMES if name in wanted]


def strengths(settings: Settings, name: str) -> dict[str, Any]:
    return {key: value for key, value in settings[name].items() if key != "probability"}


def label(names: Iterable[str]) -> str:
    """How tables name a draw: `bias+noise`, or `none`."""
    return "+".join(names) or "none"
