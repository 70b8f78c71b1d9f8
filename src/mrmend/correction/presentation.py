"""What the pages of `check` and `correct` share: pictures, measures, words and file names."""

import itertools
import logging
import os
from collections.abc import Callable
from pathlib import Path

from mrmend.core.cache import Cache
from mrmend.core.files import Record
from mrmend.core.ownership import is_sealed_page, may_replace_table, write_own_table
from mrmend.page.page import Measure
from mrmend.page.pictures import Views
from mrmend.quality.exam import Exam
from mrmend.quality.reasons import REASONS

logger = logging.getLogger(__name__)

RATINGS = "ratings.tsv"
AXES = ("left–right", "back–front", "foot–head")
MEASURES = [
    Measure(
        name,
        r.description,
        r.unit,
        r.unit.startswith("share"),
        r.doubtful,
        r.bad,
        name in ("motion", "noise"),
    )
    for name, r in REASONS.items()
]
_RELEASED_PAGE = (b"<title>mrmend review</title>", b"axial, coronal and sagittal")
_MOST_BANDS = 6


def views_of(exam: Exam, faces: bool = False) -> Views:
    if exam.outline:
        return Views(exam.outline.brain.numpy(), exam.spacing, faces)
    return Views.without_brain(exam.volume.numpy(), exam.spacing, faces)


def number(name: str, value: float | None) -> str:
    """A reason's value as people read it, such as `4.2%`."""
    if value is None:
        return "n/a"
    unit = REASONS[name].unit
    if unit.startswith("share"):
        return f"{value:.1%}"
    return f"{value:.3g} {unit}" if unit in ("mm", "ml") else f"{value:.2f}"


def described(name: str, details: Record) -> str:
    """An artifact's parameters, in a sentence. It is empty if there are none to tell."""

    def bands(planes: list) -> str:
        if name != "motion":
            return f"in {len(planes)} plane{'s' * (len(planes) > 1)}"
        spans = ", ".join(f"{low:.2f}–{high:.2f}" for low, high in planes[:_MOST_BANDS])
        return f"at {spans}{', …' * (len(planes) > _MOST_BANDS)} cycles/mm"

    words: dict[str, Callable[..., str]] = {
        "axis": lambda axis: f"along {AXES[axis]}",
        "planes": bands,
        "removed": "an RMS error of {:.1%} removed".format,
        "kind": str,
        "count": "{} in k-space".format,
        "shift_mm": "{:.0f} mm away".format,
        "thickness_mm": "slices {:.1f} mm thick".format,
        "on_brain_ml": "{:.0f} ml on the brain".format,
        "degrees": lambda moves: f"{len(moves)} sudden moves solved",
        "gamma": "γ = {:.2f}".format,
    }
    said = [say(details[key]) for key, say in words.items() if details.get(key) not in (None, [])]
    return f"{name.capitalize()}: {', '.join(said)}." if said else ""


def free_page(wanted: Path) -> Path:
    """The wanted path; or the next numbered one, if the user's own page lies there."""

    def is_ours(path: Path) -> bool:
        if not path.is_file():
            return not os.path.lexists(path)
        content = path.read_bytes()
        return is_sealed_page(content) or all(mark in content for mark in _RELEASED_PAGE)

    return _free(wanted, is_ours)


def free_text(wanted: Path, ours: list[str]) -> Path:
    """As `free_page`, for a text file that is mrmend's if it holds one of these texts."""
    contents = [text.encode() for text in ours if text]
    return _free(
        wanted, lambda p: p.read_bytes() in contents if p.is_file() else not os.path.lexists(p)
    )


def write_beside(wanted: Path, text: str, cache: Cache, released_start: str | None = None) -> Path:
    """Write text to the wanted path; or to the next numbered one, if the user's lies there."""
    path = _free(wanted, lambda path: may_replace_table(path, cache, released_start))
    write_own_table(path, text, cache)
    return path


def _free(wanted: Path, may_replace: Callable[[Path], bool]) -> Path:
    others = (wanted.with_stem(f"{wanted.stem}_{number}") for number in itertools.count(2))
    path = next(filter(may_replace, itertools.chain([wanted], others)))
    if path != wanted:
        logger.warning("%s is not as mrmend wrote it, so it stays: see %s.", wanted, path.name)
    return path
