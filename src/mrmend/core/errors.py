"""The errors that are shown to users as a message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MrmendError(Exception):
    """A problem that the user can put right. The message names the cause."""


class UnusableScanError(MrmendError):
    """One scan cannot be used. In a batch, the others go on."""


def unknown_choice(what: str, value: object, choices: Iterable[str]) -> MrmendError:
    """The error for a misspelt name, with the likeliest fix and all the valid choices."""
    valid = list(choices)
    close = get_close_matches(str(value), valid, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return MrmendError(f"Unknown {what} '{value}'.{hint} Valid choices: {', '.join(valid)}.")
