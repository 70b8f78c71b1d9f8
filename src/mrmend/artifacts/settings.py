"""The artifacts' order, probabilities and strengths, and the choice of which to apply."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.hashing import derive_seed

# Each artifact's probability and strengths, under its name; `style`, unless that is TorchIO's; and
# `strength`, unless that is 1. A user's own artifact also has its `function`.
Settings = Mapping[str, Any]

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

STYLES = ("torchio", "scanner", "both")
# The scanner style's strengths. Amplitudes are shares of bright tissue. Those after the first eight
# are never drawn by chance, and are applied when they are named.
SCANNER: Settings = {
    "anisotropy": {"axes": [0, 1, 2], "downsampling": [1.5, 5]},
    "gamma": {"log_gamma": [-0.3, 0.3]},
    "bias": {"strength": [0.05, 0.6]},
    "motion": {"nods": [2, 12], "degrees": [1.0, 8.0], "restlessness": [1.5, 7.0]},
    "spike": {"count": [1, 4], "amplitude": [0.01, 0.3]},
    "blur": {"std": [0, 1.5]},
    "noise": {"std": [0.015, 0.18]},
    "ghosting": {"num_ghosts": [2, 10], "intensity": [0.05, 0.6]},
    "zipper": {"std": [0.05, 0.4]},
    "wrap": {"millimetres": [20, 55]},
    "partial_fourier": {"share": [0.625, 0.875]},
    "interpolation": {"share": [0.45, 0.9]},
    "zeroed_air": {"level": [0.03, 0.1]},
    "defacing": {"depth": [70, 110]},
    "stripping": {"level": [0.05, 0.6]},
    "resampling": {"degrees": [-15, 15]},
    "integers": {"levels": [100, 1000]},
}
# The ranges that `strength` stretches, about the value at which they would do nothing.
_NEUTRAL = {"downsampling": 1} | dict.fromkeys(
    (
        *("log_gamma", "coefficients", "strength", "degrees", "translation", "restlessness"),
        *("intensity", "amplitude", "std"),
    ),
    0,
)
SCANNER_REVISION = 2  # Raise it when a seed gives another scanner-style draw.


def style_of(seed: int, settings: Settings, style: str | None = None) -> str:
    """The style of one draw. Under `both`, each is as likely."""
    style = style or settings.get("style", "torchio")
    if style not in STYLES:
        raise unknown_choice("style", style, STYLES)
    coin = int(np.random.default_rng([seed, len(NAMES) + 1]).integers(2))
    return STYLES[coin] if style == "both" else style


def own_names(settings: Settings) -> list[str]:
    """The user's own artifacts, in the order in which they follow the others."""
    entries = settings.items()
    return sorted(name for name, own in entries if isinstance(own, dict) and "function" in own)


def names_of(settings: Settings) -> list[str]:
    """All the artifacts that a draw may have by chance."""
    return [*NAMES, *own_names(settings)]


def choose(
    seed: int, settings: Settings, only: Iterable[str] | None = None, style: str = "torchio"
) -> list[str]:
    """The artifacts of one draw, in order: each with its own probability, or exactly `only`."""
    own = own_names(settings)
    if only is None:
        chances = [*np.random.default_rng([seed, len(NAMES)]).random(len(NAMES))]
        chances += [np.random.default_rng(derive_seed("chance", seed, n)).random() for n in own]
        pairs = zip(names_of(settings), chances, strict=True)
        return [name for name, chance in pairs if chance < settings[name]["probability"]]
    wanted = [only] if isinstance(only, str) else list(only)
    known = [*(SCANNER if style == "scanner" else NAMES), *own]
    for name in (name for name in wanted if name not in known):
        if name in SCANNER:
            raise MrmendError(f"Only the style `scanner` has the artifact '{name}'.")
        raise unknown_choice("artifact", name, known)
    return [name for name in known if name in wanted]


def strengths(settings: Settings, name: str, style: str = "torchio") -> dict[str, Any]:
    """One artifact's settings, as the arguments of its `draw`."""
    own = SCANNER[name] if style == "scanner" else settings[name]
    arguments = {key: value for key, value in own.items() if key != "probability"}
    if factor := settings.get("strength"):
        most = 1 if name == "ghosting" else np.inf  # A ghost takes at most a whole plane.
        for key in _NEUTRAL.keys() & arguments:
            ends = _NEUTRAL[key] + factor * (np.array(arguments[key], float) - _NEUTRAL[key])
            arguments[key] = ends.clip(max=most).tolist()
    return arguments


def label(names: Iterable[str]) -> str:
    """How tables name a draw: `bias+noise`, or `none`."""
    return "+".join(names) or "none"
