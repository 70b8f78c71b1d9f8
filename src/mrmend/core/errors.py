"""The errors that are shown to users as a message, with no traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class MrmendError(Exception):
    """A problem that the user can put right. The message names the cause."""


class UnusableScanError(MrmendError):
    """One scan cannot be used. In a batch, the others go on."""


class PassingError(UnusableScanError):
    """The cause lies outside the scan, so the failure is not stored and a rerun tries again."""


class NotAScanError(UnusableScanError):
    """The input is intact, but is something other than a head MRI to work on."""


@contextmanager
def one_scan() -> Iterator[None]:
    """Turn whatever goes wrong with one scan into an `UnusableScanError` that names no path.

    A full disk is no fault of the scan, and would fail all the others too.
    """
    try:
        yield
    except MrmendError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise PassingError(f"a file cannot be read or written: {error.strerror}") from error
    except Exception as error:
        if is_out_of_memory(error):
            raise PassingError("there is too little memory for it") from error
        raise PassingError(f"mrmend failed on it, with a {type(error).__name__}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """torch reports it as a RuntimeError, in words that depend on the library beneath."""
    phrases = ("allocate memory", "out of memory", "bad_alloc", "not enough memory")
    return isinstance(error, MemoryError) or any(p in str(error).lower() for p in phrases)


def unknown_choice(what: str, value: object, choices: Iterable[str]) -> MrmendError:
    """The error for a misspelt name, with the likeliest fix and all the valid choices."""
    valid = list(choices)
    close = get_close_matches(str(value), valid, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return MrmendError(f"Unknown {what} '{value}'.{hint} Valid choices: {', '.join(valid)}.")
