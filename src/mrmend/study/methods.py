"""From the config's `methods` to what is scored with no training."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from mrmend import __version__
from mrmend.core.cache import sha256
from mrmend.core.config import SHIPPED_WEIGHTS
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.evaluation import SHIPPED
from mrmend.study.models import check_name
from mrmend.study.sources import function_digest, source_digest

# Each built-in method's name in figures, and a revision to raise when it gives other volumes.
BUILT_IN = {"n4": ("N4", 1), "nlm": ("Non-local means", 1), SHIPPED: ("mrmend correct", 1)}
_KINDS = ("command", "function", "weights")
_PLACES = ("{input}", "{output}")


@dataclass(frozen=True)
class Method:
    """`entry` is what `mrmend.evaluation.methods.load` takes. `key` stands for all that it runs."""

    label: str
    entry: Record
    key: str


def methods_of(settings: Record) -> dict[str, Method]:
    """Those that `models` names. A network that has a built-in method's name keeps it."""
    for name in settings["methods"]:
        check_name(name)
        if name in BUILT_IN or name in settings["networks"]:
            raise MrmendError(f"'{name}' is taken. Give your own method another name.")
    methods = {}
    for name in (name for name in settings["models"] if name not in settings["networks"]):
        if name in BUILT_IN:
            label, revision = BUILT_IN[name]
            files = sorted(SHIPPED_WEIGHTS.glob("*.safetensors")) * (name == SHIPPED)
            key = digest(revision, [(__version__, sha256(file)) for file in files])
            methods[name] = Method(label, {"built_in": name}, key)
        elif name in settings["methods"]:
            try:
                methods[name] = _own(name, dict(settings["methods"][name]))
            except MrmendError as error:
                raise MrmendError(f"`methods.{name}`: {error}") from None
    return methods


def _own(name: str, entry: Record) -> Method:
    label = entry.pop("label", name)
    if sum(kind in entry for kind in _KINDS) != 1:
        raise MrmendError("give exactly one of `command`, `function` and `weights`.")
    if "function" in entry:
        return Method(label, entry, digest(entry["function"], function_digest(entry["function"])))
    if "weights" in entry:
        if not Path(entry["weights"]).is_file():
            raise MrmendError(f"there is no file '{entry['weights']}'.")
        source = source_digest(entry["class"]) if "class" in entry else ""
        return Method(label, entry, digest(sha256(entry["weights"]), source))
    words = _words(entry["command"])
    named = [shutil.which(words[0]) or words[0], *(word.rpartition("=")[2] for word in words[1:])]
    files = [sha256(path) for path in named if os.path.isfile(path)]  # noqa: PTH113
    return Method(label, {"command": words}, digest(words, files))


def _words(command: str | list[str | Record]) -> list[str]:
    """YAML reads a bare `{input}` as a mapping."""
    try:
        given = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise MrmendError(f"its command cannot be split into words: {error}.") from None
    words = [w if isinstance(w, str) else f"{{{', '.join(w)}}}" for w in given]
    for place in (place for place in _PLACES if not any(place in word for word in words)):
        raise MrmendError(f"its command has no {place}.")
    return words
