"""The one list of models. Classes are named as text, so reading it imports no network."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mrmend.core.errors import MrmendError
from mrmend.networks.windows import check_sizes


@dataclass(frozen=True)
class Revisions:
    """Raise `training` when a recipe gives other weights, which sets stored models aside; and
    `inference` when given weights give other volumes, which sets their reconstructions aside.

    Raise the defaults for a change that reaches every model. A golden test fails until you do.
    """

    training: int = 1
    inference: int = 1


@dataclass(frozen=True)
class Entry:
    """A model's name in figures, its network, its objective, and a check of its sizes."""

    label: str
    network: str
    objective: str = "training.supervised:Supervised"
    check: Callable[[int, Mapping[str, Any]], None] | None = None
    revisions: Revisions = Revisions()


REGISTRY = {
    "g2l": Entry("W-G2L-ART", "networks.art:G2LArt", check=check_sizes),
    "swin": Entry("W-SW-MSA-ART", "networks.art:SwinArt", check=check_sizes),
    "resnet": Entry("ResNet", "networks.resnet:ResNet"),
    "densenet": Entry("DenseNet", "networks.densenet:DenseNet"),
    "vnet": Entry("V-Net", "networks.vnet:VNet"),
    "unet": Entry("U-Net", "networks.unet:UNet"),
    "mobilenet": Entry("MobileNet-v2", "networks.mobilenet:MobileNet"),
    "cyclegan": Entry("CycleGAN", "networks.cyclegan:Generator", "training.cycle:CycleGan"),
    "bicyclegan": Entry(
        "BicycleGAN", "networks.bicyclegan:Generator", "training.bicycle:BicycleGan"
    ),
    "mend": Entry(
        "Mend",
        "mend.pipeline:Mend",
        "mend.training.objective:MendObjective",
        revisions=Revisions(inference=3),
    ),
}
# The networks of `mrmend check`, `correct` and `kspace`. They train alike.
PRETRAINED = {
    "outliner": Entry("", "quality.networks:Outliner", "pretraining.outlines:Outlining"),
    "inspector": Entry("", "quality.networks:Inspector", "pretraining.inspection:Inspecting"),
    "steadier": Entry("", "mend.networks.steadier:Steadier", "pretraining.steadying:Steadying"),
    "unrolled": Entry("", "kspace.unrolled:Unrolled", "pretraining.unrolling:Unrolling"),
}
BUILT_IN = REGISTRY | PRETRAINED


def network_path(network: str) -> str:
    """The import path of a built-in network. A user's own is already given as its path."""
    return f"mrmend.{BUILT_IN[network].network}" if network in BUILT_IN else network


def objective_path(network: str) -> str:
    """The import path of a network's objective. A user's own has the supervised one."""
    return f"mrmend.{BUILT_IN.get(network, Entry).objective}"


def build(network: str, arguments: Mapping[str, Any]) -> Any:
    """Construct a network from its name in the registry, or from `package.module:Class`."""
    try:
        return pkgutil.resolve_name(network_path(network))(**arguments)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise MrmendError(f"Cannot build '{network}' with {dict(arguments)}: {error}") from error
