"""The eight artifacts and the Bernoulli process that combines them.

Each artifact is a module with `draw`, which picks its parameters, and `apply`, which is
deterministic and equals TorchIO 1.2's transform of the same parameters.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mrmend.artifacts.settings import DEFAULTS, NAMES

if TYPE_CHECKING:
    from mrmend.artifacts.process import corrupt, replay

__all__ = ["DEFAULTS", "NAMES", "corrupt", "replay"]


def __getattr__(name: str) -> Any:
    """Import torch on first use, so that parsing the workflow does not wait for it."""
    if name not in __all__:
        raise AttributeError(name)

    return getattr(import_module("mrmend.artifacts.process"), name)
