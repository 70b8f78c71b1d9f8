"""The networks. Each maps a batch `[batch, 1, x, y, z]` of corrupted volumes to clean ones."""

from mrmend.networks.registry import REGISTRY
from mrmend.networks.windows import merge, partition

__all__ = ["REGISTRY", "merge", "partition"]
