"""A user's own artifacts, which follow the built-in ones."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from mrmend.artifacts.settings import Settings, choose, own_names
from mrmend.core.files import Record
from mrmend.core.hashing import derive_seed
from mrmend.core.plugins import check_result, load_function

_NOT_ARGUMENTS = ("function", "probability", "source")


def apply_own(
    volume: torch.Tensor,
    spacing: Sequence[float],
    seed: int,
    only: Iterable[str] | None,
    settings: Settings,
) -> tuple[torch.Tensor, list[Record]]:
    """Those that this draw has. The seed also fixes torch's own generator, for each call."""
    applied = []
    for name in own_names(settings):
        if name not in choose(seed, settings, only, "scanner"):
            continue
        path, own_seed = settings[name]["function"], derive_seed("own", seed, name)
        arguments = {k: v for k, v in settings[name].items() if k not in _NOT_ARGUMENTS}
        random = np.random.default_rng(own_seed)
        with torch.random.fork_rng([volume.device] if volume.is_cuda else []):
            torch.manual_seed(own_seed)
            result = load_function(path)(volume.clone(), tuple(spacing), random, **arguments)
        check_result(path, result, volume.shape)
        volume = torch.as_tensor(result).to(volume)
        applied.append({"name": name, "function": path, "seed": own_seed})
    return volume, applied
