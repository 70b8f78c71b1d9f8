"""Notice names that could be visits of one person, by their structure and not by their words."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record

logger = logging.getLogger(__name__)

# A hash stays whole. Otherwise a token ends with its number, so `p01v2` is `p01` and `v2`.
_TOKEN = re.compile(r"(?<![^\W_])(?=\w*\d)[0-9a-f]{8,}(?![^\W_])|[^\W\d_]*\d+|[^\W\d_]+")
_SHOWN = 4

Tokens = tuple[str, ...]


def check_visits(scans: list[Record], stored: bool) -> None:
    """Stop if subjects guessed from names may be one person. A `stored` cohort goes on."""
    by_guess = defaultdict(list)
    for scan in scans:
        if scan.get("guess"):
            by_guess[scan["guess"]].append(scan)
    if not any(scan["subject_from"] == "name" for scan in scans):
        return
    groups = [[s for name in group for s in by_guess[name]] for group in possible_visits(by_guess)]
    doubtful = [
        list(sources.values())
        for group in groups
        if any(scan["subject_from"] == "name" for scan in group)
        and len(sources := {scan["subject"].casefold(): scan["source"] for scan in group}) > 1
    ]
    if not doubtful:
        return
    lines = "".join(f"\n  {', '.join(group[:_SHOWN])}" for group in doubtful[:_SHOWN])
    more = f"\n  and {len(doubtful) - _SHOWN} more such sets" if len(doubtful) > _SHOWN else ""
    message = (
        f"These scans could be visits of one person, but their names give different subjects:"
        f"{lines}{more}\nOne person must not be on both sides of the split. Say who is who with "
        "`subject_pattern` (a regular expression whose group is the subject, such as '^([^_]+)_'; "
        "or '.+' if each scan is another person), or with a sample sheet (`sample_sheet`: a table "
        "with the columns `path` and `subject`)."
    )
    if not stored:
        raise MrmendError(message)
    logger.warning("%s This stored cohort keeps its subjects and its split until you do.", message)


def possible_visits(names: Iterable[str]) -> list[list[str]]:
    """Sets of names that share a part which may be the person, while another part varies.

    >>> possible_visits(["p1_bl", "p1_m12", "p2_bl", "p3_bl"])
    [['p1_bl', 'p1_m12']]
    """
    tokens = {name: tuple(_TOKEN.findall(name.casefold())) for name in sorted(names)}
    readings = []
    for start, end in _spans(max(map(len, tokens.values()), default=0)):
        people: dict[Tokens, dict[str, Tokens]] = defaultdict(dict)
        for name, parts in tokens.items():
            rest = parts[:start] + (parts[end:] if end else ())
            people[parts[start:end] or parts][name] = rest
        if repeated := _repeated(people, leading=start == 0):
            readings.append((len(people), repeated))
    return max(readings, default=(0, []))[1]  # People outnumber their visits.


def _spans(length: int) -> Iterator[tuple[int, int | None]]:
    """Where the person may stand in a name: at its start, at its end, or in any one token."""
    for count in range(1, length):
        yield from ((0, count), (-count, None), (count, count + 1))


def _repeated(people: dict[Tokens, dict[str, Tokens]], leading: bool) -> list[list[str]]:
    """The people with several names, if the rest of those names looks like visits, not like ids."""
    several = {person: names for person, names in people.items() if len(names) > 1}
    total = sum(map(len, people.values()))
    uses = Counter(rest for names in people.values() for rest in set(names.values()))
    many = len(people) ** 2 >= total  # More people than each has names. Sites are fewer.
    mostly = 2 * sum(map(len, several.values())) >= total
    return [
        list(names)
        for person, names in several.items()
        # Others have the same visits; or a numbered id comes first; or most ids are repeated.
        if any(uses[rest] > 1 for rest in names.values())
        or (many and leading and len(people) >= 3 and person[-1:] and person[-1][-1].isdigit())
        or (many and mostly and len(people) >= 5)
    ]
