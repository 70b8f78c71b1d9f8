"""Call the function that makes a figure or a table, with a rule's files as its arguments."""

import pkgutil
from collections.abc import Callable

from mrmend.core.files import Record
from mrmend.evaluation.about import About


def load(name: str) -> Callable[..., None]:
    """The function `module:name`, whose module is given from within mrmend."""
    return pkgutil.resolve_name(f"mrmend.{name}")


def make(
    function: Callable[..., None], inputs: Record, outputs: Record, more: Record, facts: Record
) -> None:
    """Of an output in several formats, the function is given the first, and writes them all.

    With `facts`, the inputs `split`, `trained` and `scored` become its `about`. `after` is only
    waited for.
    """
    given = {name: files for name, files in inputs.items() if name != "after"} | more
    if facts:
        files = (given.pop("split"), given.pop("trained"), given.pop("scored", None))
        given["about"] = About.read(facts, *files)
    function(**given, **{k: v if isinstance(v, str) else v[0] for k, v in outputs.items()})
