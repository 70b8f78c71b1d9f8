"""The frame of a workflow script, which imports this before the libraries that it needs.

Importing it pauses garbage collection until the job starts. Searching torch or matplotlib for
garbage, while they load and again at exit, is a third of a job's start-up.
"""

import gc
from contextlib import AbstractContextManager

from mrmend.core.files import StrPath
from mrmend.runtime.logs import reporting
from mrmend.runtime.memory import skip_last_collection

gc.disable()


def job(log_file: StrPath) -> AbstractContextManager[None]:
    """Resume garbage collection, log to the file, and end a user's error with no traceback."""
    gc.freeze()
    gc.enable()
    skip_last_collection()
    return reporting(log_file)
