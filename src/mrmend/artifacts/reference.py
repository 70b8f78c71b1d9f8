"""The Bernoulli process by TorchIO itself, which corrupts the test set."""

from collections.abc import Iterable

import numpy as np
import torch
import torchio

from mrmend.artifacts.own import apply_own
from mrmend.artifacts.settings import DEFAULTS, Settings, choose, strengths
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing, centred_affine
from mrmend.core.hashing import derive_seed

# Each artifact's random transform, and the parameters that its deterministic twin records.
_TRANSFORMS = {
    "anisotropy": (torchio.RandomAnisotropy, ()),
    "gamma": (torchio.RandomGamma, ("gamma",)),
    "bias": (torchio.RandomBiasField, ("coefficients", "order")),
    "motion": (torchio.RandomMotion, ("degrees", "translation", "times")),
    "spike": (torchio.RandomSpike, ("spikes_positions", "intensity")),
    "blur": (torchio.RandomBlur, ("std",)),
    "noise": (torchio.RandomNoise, ("mean", "std", "seed")),
    "ghosting": (torchio.RandomGhosting, ("num_ghosts", "axis", "intensity")),
}


def corrupt_with_torchio(
    volume: torch.Tensor,
    spacing: Spacing,
    seed: int,
    only: Iterable[str] | None = None,
    settings: Settings = DEFAULTS,
) -> tuple[torch.Tensor, list[Record]]:
    """Like `corrupt`, on a CPU. The same seed picks the same artifacts, with other parameters."""
    # TorchIO's motion turns about the world's origin, so that is put in the middle of the head.
    affine = centred_affine(volume.shape, spacing)
    applied = []
    for name in (name for name in choose(seed, settings, only) if name in _TRANSFORMS):
        transform = _TRANSFORMS[name][0](**_as_tuples(strengths(settings, name)))
        subject = torchio.Subject(scan=torchio.ScalarImage(tensor=volume[None], affine=affine))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, name))
            subject = transform(subject)
        volume = subject["scan"].data[0].float()
        applied.append({"name": name, **_parameters(name, subject.applied_transforms, spacing)})
    volume, own = apply_own(volume, spacing, seed, only, settings)
    return volume, applied + own


def _as_tuples(arguments: Record) -> Record:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in arguments.items()}


def _parameters(name: str, history: list[tuple[str, Record]], spacing: Spacing) -> Record:
    recorded = history[0][1]
    if name == "anisotropy":  # Its history holds the voxel sizes that it resampled to.
        factors = np.array(recorded["target"]) / spacing
        return {"axis": int(factors.argmax()), "downsampling": float(factors.max())}
    values = {key: np.asarray(recorded[key]["scan"]).tolist() for key in _TRANSFORMS[name][1]}
    return {"gamma": values["gamma"][0]} if name == "gamma" else values
