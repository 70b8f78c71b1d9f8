"""Cross-validation by subject. Under it, each scan has its `sides`: one for each fold."""

from collections import Counter

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record

_VALIDATION = 1 / 8  # Of the subjects that a fold does not test, as in the plain split.


def sides_in_folds(places: dict[str, float], folds: int) -> dict[str, list[str]]:
    """From each subject's place between 0 and 1. With five folds, the first is the plain split.

    A fold tests one stretch of places, and validates on the start of the next. Where a small cohort
    leaves a fold empty, it takes a subject from the largest.
    """
    if len(places) < 2 * folds:
        raise MrmendError(
            f"`folds: {folds}` needs {2 * folds} subjects, but there are {len(places)}."
        )
    tested = {subject: int(place * folds) for subject, place in sorted(places.items())}
    for fold in sorted(set(range(folds)) - set(tested.values())):
        ((largest, _),) = Counter(tested.values()).most_common(1)
        tested[next(subject for subject in tested if tested[subject] == largest)] = fold
    sides: dict[str, list[str]] = {subject: [] for subject in places}
    for fold in range(folds):
        after = {s: (places[s] - (fold + 1) / folds) % 1 for s in tested if tested[s] != fold}
        if len(after) < 2:
            raise MrmendError(f"Fold {fold} leaves too few subjects to train on. Change `folds`.")
        order = sorted(after, key=after.__getitem__)
        count = sum(after[subject] < _VALIDATION * (1 - 1 / folds) for subject in order)
        validating = set(order[: min(max(1, count), len(order) - 1)])
        for subject, own in sides.items():
            other = "validation" if subject in validating else "train"
            own.append(other if subject in after else "test")
    return sides


def sides_of(scan: Record) -> list[str]:
    return list(scan.get("sides") or [scan["split"]])


def is_tested(scan: Record) -> bool:
    """In any fold."""
    return "test" in sides_of(scan)


def in_fold(scans: list[Record], training: int) -> list[Record]:
    """The scans, each with its `split` in a model's training of this number."""
    return [scan | {"split": (sides := sides_of(scan))[training % len(sides)]} for scan in scans]
