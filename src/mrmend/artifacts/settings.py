"""The artifacts' order, probabilities and strengths, and the choice of which to apply."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mrmend.core.errors import MrmendError, unknown_choice

# Each artifact's probability and strengths, under its name; and `style`, unless that is TorchIO's.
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
SCANNER_REVISION = 2  # Raise it when a seed gives another scanner-style draw.


def style_of(seed: int, settings: Settings, style: str | None = None) -> str:
    """The style of one draw. Under `both`, each is as likely."""
    style = style or settings.get("style", "torchio")
    if style not in STYLES:
        raise unknown_choice("style", style, STYLES)
    coin = int(np.random.default_rng([seed, len(NAMES) + 1]).integers(2))
    return STYLES[coin] if style == "both" else style


def choose(
    seed: int, settings: Settings, only: Iterable[str] | None = None, style: str = "torchio"
) -> list[str]:
    """The artifacts of one draw, in order: each with its own probability, or exactly `only`."""
    if only is None:
        chances = np.random.default_rng([seed, len(NAMES)]).random(len(NAMES))
        return [n for n, u in zip(NAMES, chances, strict=True) if u < settings[n]["probability"]]
    wanted = [only] if isinstance(only, str) else list(only)
    known = SCANNER if style == "scanner" else NAMES
    for name in (name for name in wanted if name not in known):
        if name in SCANNER:
            raise MrmendError(f"Only the style `scanner` has the artifact '{name}'.")
        raise unknown_choice("artifact", name, known)
    return [name for name in known if name in wanted]


def strengths(settings: Settings, name: str) -> dict[str, Any]:
    """One artifact's settings, as the arguments of its `draw`."""
    return {key: value for key, value in settings[name].items() if key != "probability"}


def label(names: Iterable[str]) -> str:
    """How tables name a draw: `bias+noise`, or `none`."""
    return "+".join(names) or "none"
