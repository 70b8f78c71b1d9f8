"""Show how far a long piece of work has come."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mrmend.runtime.logs import Interval

logger = logging.getLogger(__name__)


@contextmanager
def progress_bar(what: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the amount done. A terminal gets a bar, and a log gets lines."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        due = Interval().due
        yield lambda done: logger.info("%s: %.0f%%", what, 100 * done / total) if due() else None
