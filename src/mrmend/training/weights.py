"""Weights and checkpoints as safetensors files, which describe themselves and hold no code."""

import json
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from mrmend import __version__
from mrmend.core.config import SHIPPED_WEIGHTS
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, atomic
from mrmend.core.geometry import CUBE_MM
from mrmend.networks.convolution import place
from mrmend.networks.registry import BUILT_IN, PRETRAINED, build
from mrmend.training.recipe import Recipe

FORMAT_VERSION = 2
# The parts that format 1 had under other names, for each network.
_DISCRIMINATORS = {r"_judge\.judges\.": "_discriminator.scales.", r"/spoiler\.": "/corrupter."}
_RENAMED = {
    "cyclegan": _DISCRIMINATORS,
    "bicyclegan": _DISCRIMINATORS,
    "mend": {
        r"\brefiner\.listen\.": "refiner.conditioning.",
        r"\brefiner\.practice$": "refiner.task_counts",
        r"\bjudge\.verdict\.": "motion_detector.head.",
        r"\bjudge\.": "motion_detector.",
        r"\bfield\.": "bias_estimator.",
    },
}
_TYPES = {
    torch.bool: "BOOL",
    torch.uint8: "U8",
    torch.bfloat16: "BF16",
    torch.complex64: "C64",
    **{getattr(torch, f"int{bits}"): f"I{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): f"F{bits}" for bits in (16, 32, 64)},
}
# Training divided by the 99.9th percentile of the clean scan, or took any scale near the input's.
NORMALISATIONS = ("clean-p99.9", "input-p99.9")


def write_tensors(path: StrPath, kind: str, tensors: Mapping[str, Tensor], about: Record) -> None:
    """Write `tensors`, with each entry of `about` as JSON in the metadata.

    They are copied to the host one at a time. The library's own writer needs them all there.
    """
    metadata = {key: json.dumps(value) for key, value in about.items()}
    metadata |= {"format": f"mrmend-{kind}", "format_version": str(FORMAT_VERSION)}
    header: Record = {"__metadata__": metadata}
    names, end = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name)), 0  # Aligned.
    for name in names:
        tensor, start, end = tensors[name], end, end + tensors[name].nbytes
        header[name] = {"dtype": _TYPES[tensor.dtype], "shape": tensor.shape}
        header[name]["data_offsets"] = [start, end]
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(
                tensors[name].detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
            )
        file.flush()
        os.fsync(file.fileno())  # Or a power cut may leave the name without the content.


def read_tensors(path: StrPath, kind: str, network: str = "") -> tuple[dict[str, Tensor], Record]:
    """The tensors, under today's names, and the metadata. A checkpoint needs its `network`."""
    try:
        with safe_open(Path(path), "pt") as file:
            metadata = dict(file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise MrmendError(f"Cannot read '{path}' as safetensors: {error}") from error
    if metadata.pop("format", None) != f"mrmend-{kind}":
        raise MrmendError(f"'{path}' does not hold mrmend {kind}.")
    if (version := int(metadata.pop("format_version"))) > FORMAT_VERSION:
        raise MrmendError(f"'{path}' was written by a later mrmend. Upgrade to read it.")
    about = {key: json.loads(value) for key, value in metadata.items()}
    network = network or about.get("architecture", {}).get("network")
    for old, new in _RENAMED.get(network, {}).items() if version == 1 else ():
        tensors = {re.sub(old, new, name): tensor for name, tensor in tensors.items()}
    return tensors, about


def save_weights(path: StrPath, state: Mapping[str, Tensor], recipe: Recipe) -> None:
    """Write a network's state, with what `load_network` needs to rebuild it."""
    about = {
        "architecture": {"network": recipe.network, "arguments": recipe.arguments},
        "grid": [recipe.resolution] * 3,
        "voxel_mm": [CUBE_MM / recipe.resolution] * 3,
        "normalisation": NORMALISATIONS[0],
        "mrmend_version": __version__,
    }
    write_tensors(path, "weights", state, about)


def load_network(path: StrPath, own_class: str | None = None) -> nn.Module:
    """Rebuild a trained network, in evaluation mode on the CPU.

    A file cannot make us import anything: a class from outside the registry is built only if the
    caller names it as `own_class`.
    """
    return _rebuilt(path, *read_tensors(path, "weights"), own_class)


def load_model(path: StrPath, own_class: str | None = None) -> tuple[nn.Module, Record]:
    """As `load_network`, for one that repairs a whole volume; and the file's metadata."""
    state, about = read_tensors(path, "weights")
    if about["architecture"]["network"] in PRETRAINED:
        raise MrmendError(f"'{path}' holds one of mrmend's own parts, and no whole model.")
    return _rebuilt(path, state, about, own_class), about


def _rebuilt(
    path: StrPath, state: Mapping[str, Tensor], about: Record, own_class: str | None
) -> nn.Module:
    name, arguments = about["architecture"]["network"], about["architecture"]["arguments"]
    if name not in BUILT_IN and name != own_class:
        raise MrmendError(f"'{path}' needs the class '{name}', which is not part of mrmend.")
    network = build(name, arguments)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise MrmendError(f"The weights in '{path}' do not fit today's '{name}'.") from error
    return network.eval()


def shipped_file(network: str) -> Path:
    """The weights of this network that come with mrmend."""
    return SHIPPED_WEIGHTS / f"{network}.safetensors"


@cache
def load_pretrained(network: str, device: torch.device) -> Any:
    """One of the networks that come with mrmend, on that device. It is loaded once."""
    place(loaded := load_network(shipped_file(network)).requires_grad_(False), device)
    return loaded
