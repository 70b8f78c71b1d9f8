"""Room for a result, for the artifacts whose arithmetic costs less than fresh memory does."""

import numpy as np
import torch

_ALIGNMENT = 64  # As torch's own, since a kernel's rounding may depend on it.


def empty_like(volume: torch.Tensor) -> torch.Tensor:
    """NumPy asks Linux for huge pages, and torch does not. That spares a fault every 4 kB."""
    if not volume.is_cpu:
        return torch.empty_like(volume)
    room = np.empty(volume.nbytes + _ALIGNMENT, np.uint8)
    aligned = room[-room.ctypes.data % _ALIGNMENT :][: volume.nbytes]
    return torch.from_numpy(aligned).view(volume.dtype).view(volume.shape)
