"""A user's own function, named in the config as `module:name`."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from mrmend.core.errors import MrmendError


def load_function(path: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise MrmendError(f"Cannot load '{path}': {error}.") from error


def check_result(path: str, result: Any, shape: tuple[int, ...]) -> None:
    """Refuse anything but an array or tensor of this shape. Another might broadcast."""
    if tuple(np.shape(result)) != tuple(shape):
        gave = f"the shape {list(result.shape)}" if hasattr(result, "shape") else f"{result!r:.40}"
        raise MrmendError(f"'{path}' must return a volume of shape {list(shape)}, but gave {gave}.")
