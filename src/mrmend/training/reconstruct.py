"""Apply a trained model to a volume."""

import numpy as np
import torch
from torch import nn

from mrmend.core.geometry import contiguous


@torch.no_grad()
def predict(network: nn.Module, voxels: np.ndarray, device: torch.device) -> np.ndarray:
    """The network's output for one volume, in float32, with nothing clipped or mended."""
    volume = torch.from_numpy(contiguous(voxels)).to(device)
    return network(volume[None, None])[0, 0].float().cpu().numpy()
