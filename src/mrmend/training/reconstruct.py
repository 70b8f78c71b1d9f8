"""Apply a trained model to the stored test set."""

import hashlib
import logging
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mrmend.core.files import StrPath, read_json, write_json
from mrmend.core.geometry import contiguous
from mrmend.networks.convolution import place
from mrmend.runtime import devices
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.io import read_volume, write_volume
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_network

logger = logging.getLogger(__name__)


@torch.no_grad()
def predict(network: nn.Module, voxels: np.ndarray, device: torch.device) -> np.ndarray:
    """The network's output for one volume, in float32, with nothing clipped or mended."""
    volume = torch.from_numpy(contiguous(voxels)).to(device)
    return network(volume[None, None])[0, 0].float().cpu().numpy()


def reconstruct_shard(trained: StrPath, draws: StrPath, store: StrPath, manifest: StrPath) -> None:
    """Give each draw's record the `volume` that the model makes of its corrupted one."""
    (model,) = read_json(trained)
    device, weights = devices.best_device(), Path(model["weights"])
    reuse_freed_memory()
    network = load_network(weights, own_class=model["recipe"]["network"])
    place(network, device)
    # Retrained weights must never be credited with the volumes of earlier ones.
    weights_key = hashlib.sha256(weights.read_bytes()).hexdigest()[:10]
    records = []
    for draw in read_json(draws):
        source = Path(draw["volume"])
        target = Path(store, weights_key, source.parent.name, source.name)
        if not target.exists():
            corrupted = read_volume(source)
            write_volume(
                target, Volume(predict(network, corrupted.voxels, device), corrupted.affine)
            )
            logger.debug("Reconstructed %s", source.name)
        identity = {key: model[key] for key in ("model", "repeat")}
        records.append({**draw, **identity, "volume": str(target)})
    write_json(manifest, records)
