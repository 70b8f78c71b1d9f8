"""Where messages go, and how an error that the user can fix ends a command."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mrmend.core.errors import MrmendError, is_out_of_memory
from mrmend.core.files import StrPath


@contextmanager
def reporting(log_file: StrPath | None = None) -> Iterator[None]:
    """Show progress on the terminal, keep the detail in `log_file`, and exit on a user's error."""
    logger = logging.getLogger("mrmend")
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    handlers: list[logging.Handler] = [terminal]
    if log_file:
        handlers.append(logging.FileHandler(log_file, encoding="utf-8", errors="backslashreplace"))
        handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.setLevel(logging.DEBUG)
    logger.handlers, logger.propagate = handlers, False
    start = time.monotonic()
    try:
        yield
        logger.debug("Worked for %.2f s", time.monotonic() - start)
    except (MrmendError, OSError) as error:
        logger.error("Error: %s", error)
        sys.exit(1)
    except Exception as error:
        logger.debug("Unexpected error", exc_info=True)
        if is_out_of_memory(error):
            logger.error("Error: there is too little memory.")
            sys.exit(1)
        raise
    finally:
        logger.handlers, logger.propagate = [], True
        for handler in handlers:
            handler.close()


class Interval:
    """Says, through `due`, when `seconds` have passed since it last said so."""

    def __init__(self, seconds: float = 15.0) -> None:
        self.seconds, self.last = seconds, time.monotonic()

    def due(self) -> bool:
        if time.monotonic() - self.last < self.seconds:
            return False
        self.last = time.monotonic()
        return True
