"""Each artifact's scanner-style form, and where the image becomes complex."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mrmend.artifacts import anisotropy, blur, gamma
from mrmend.artifacts.scanner import faults, fields, motion
from mrmend.artifacts.settings import SCANNER
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing

_FORMS: dict[str, tuple[Callable[..., Record], Callable[..., torch.Tensor]]] = {
    "anisotropy": (anisotropy.draw, anisotropy.apply),
    "gamma": (gamma.draw, gamma.apply),
    "bias": (fields.draw_coils, fields.apply_coils),
    "motion": (motion.draw, motion.apply),
    "spike": (faults.draw_spike, faults.apply_spike),
    "blur": (blur.draw, blur.apply),
    "noise": (faults.draw_noise, faults.apply_noise),
    "ghosting": (faults.draw_ghosting, faults.apply_ghosting),
}
_ON_THE_OBJECT = ("anisotropy", "gamma", "bias")


def draw(name: str, random: np.random.Generator, phase: int) -> Record:
    """`phase` seeds the image's phase, which all the artifacts of one draw share."""
    return {"style": "scanner", "phase": phase, **_FORMS[name][0](random, **SCANNER[name])}


def apply(
    image: torch.Tensor, spacing: Spacing, name: str, style: str, phase: int, **parameters: Any
) -> torch.Tensor:
    """The result may be complex."""
    if name == "motion":
        return motion.apply(image, spacing, fields.phase_field(image, phase), **parameters)
    if name not in _ON_THE_OBJECT and not image.is_complex():
        image = image * fields.phase_field(image, phase)
    return _FORMS[name][1](image, spacing, **parameters)
