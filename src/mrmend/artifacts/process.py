"""The Bernoulli artifact process (Van der Goten and Smith 2022, section 3)."""

from collections.abc import Iterable, Sequence
from importlib import import_module

import numpy as np
import torch

from mrmend.artifacts.own import apply_own
from mrmend.artifacts.scanner import process as scanner
from mrmend.artifacts.scanner import released
from mrmend.artifacts.scanner.scene import draw_protocol
from mrmend.artifacts.settings import (
    DEFAULTS,
    NAMES,
    SCANNER,
    Settings,
    choose,
    strengths,
    style_of,
)
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.geometry import contiguous

_MODULES = {name: import_module(f"mrmend.artifacts.{name}") for name in NAMES}


def corrupt(
    volume: torch.Tensor,
    spacing: Sequence[float],
    seed: int,
    only: Iterable[str] | None = None,
    settings: Settings = DEFAULTS,
    style: str | None = None,
    brain: torch.Tensor | None = None,
) -> tuple[torch.Tensor, list[Record]]:
    """Apply each artifact with its probability, or exactly those named in `only`.

    `volume` is `[x, y, z]`, on any device, with bright tissue near 1, and is left unchanged.
    `spacing` is its three voxel sizes in mm. The `seed` fixes the artifacts and their parameters,
    alike on every device. `style` is `torchio`, `scanner` or `both`; by default it is that of
    `settings`, or else `torchio`. The scanner style takes the axes to be RAS, and its `stripping`
    needs the mask `brain`.

    Returns the corrupted float32 volume, and a list with the `name` and the parameters of each
    artifact that was applied.

    >>> spoiled, applied = corrupt(volume, spacing=(2, 2, 3), seed=0, only=["ghosting"])
    >>> applied
    [{'name': 'ghosting', 'num_ghosts': ..., 'axis': ..., 'intensity': ...}]
    """
    only = only if only is None or isinstance(only, str) else list(only)
    applied = draw(seed, only, settings, style)
    result = replay(volume, spacing, applied, brain)
    result, own = apply_own(result, spacing, int(seed) % 2**64, only, settings)
    return result, applied + own


def draw(
    seed: int, only: Iterable[str] | None, settings: Settings, style: str | None = None
) -> list[Record]:
    """The records of one draw's built-in artifacts."""
    seed, applied = int(seed) % 2**64, []
    style = style_of(seed, settings, style)
    names = [name for name in choose(seed, settings, only, style) if name in SCANNER]
    if style == "scanner":
        protocol = draw_protocol(np.random.default_rng([seed, 0, 0, 1]))
    for name in names:
        arguments = strengths(settings, name, style)
        if style == "scanner":
            random = np.random.default_rng([seed, list(SCANNER).index(name), 1])
            applied.append(scanner.draw(name, random, protocol, **arguments))
        else:
            random = np.random.default_rng([seed, NAMES.index(name)])
            applied.append({"name": name, **_MODULES[name].draw(random, **arguments)})
    return applied


def replay(
    volume: torch.Tensor,
    spacing: Sequence[float],
    applied: list[Record],
    brain: torch.Tensor | None = None,
) -> torch.Tensor:
    """Apply the artifacts that `corrupt` listed again, to a volume `[x, y, z]`."""
    if volume.ndim != 3:
        raise MrmendError(f"Expected a 3D volume, but got the shape {tuple(volume.shape)}.")
    sizes = tuple(map(float, spacing))
    if len(sizes) != 3 or not all(0 < size < np.inf for size in sizes):
        raise MrmendError(f"Expected three positive voxel sizes in mm, but got {sizes}.")
    for artifact in (artifact for artifact in applied if "function" in artifact):
        raise MrmendError(f"Only `corrupt` applies your own artifact '{artifact['name']}'.")
    result = volume.detach().float()
    result = torch.from_numpy(contiguous(result.numpy())) if result.is_cpu else result.contiguous()
    if not result.sum().isfinite():  # One such voxel would spread through k-space to all others.
        result = result.nan_to_num(0.0, 0.0, 0.0)
    with torch.autocast(volume.device.type, enabled=False):
        for artifact in (artifact for artifact in applied if "protocol" not in artifact):
            if artifact.get("style") == "scanner":
                result = released.apply(result, sizes, artifact)
                continue
            parameters = {key: value for key, value in artifact.items() if key != "name"}
            result = _MODULES[artifact["name"]].apply(result, sizes, **parameters)
        if acquired := [artifact for artifact in applied if "protocol" in artifact]:
            result = scanner.acquire(result, sizes, acquired, brain)
    result = result.abs() if result.is_complex() else result
    return result.clone() if result.data_ptr() == volume.data_ptr() else result
