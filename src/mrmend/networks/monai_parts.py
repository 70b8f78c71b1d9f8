"""What mrmend takes from MONAI.

MONAI 1.6 marks two classes with `torch.jit.interface` as it loads, and torch 2.16 no longer has
that. Only TorchScript reads the mark.
"""

import torch

vars(torch.jit).setdefault("interface", lambda kind: kind)

from monai.networks import nets  # noqa: E402
from monai.networks.blocks import ResidualUnit  # noqa: E402
from monai.networks.nets import densenet, swin_unetr, vnet  # noqa: E402

__all__ = ["ResidualUnit", "densenet", "nets", "swin_unetr", "vnet"]
