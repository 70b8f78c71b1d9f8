"""Where the workflow and the shipped weights lie, and the files of settings."""

from pathlib import Path

import yaml

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; a checkout has it beside `src`.
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
SHIPPED_WEIGHTS = _PACKAGE / "weights"


def read_config(path: Path) -> Record:
    """The mapping in a YAML file."""
    try:
        content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise MrmendError(f"'{path}' is not valid YAML: {error}") from error
    if not isinstance(content, dict | None):
        raise MrmendError(f"'{path}' must hold lines of the form `key: value`.")
    return content or {}


def packaged_config(name: str = "config") -> Record:
    """One of the files in mrmend's own `config/`, by its stem."""
    return read_config(PIPELINE / "config" / f"{name}.yaml")
