"""Write the page: one HTML file that works offline."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import resources
from pathlib import Path
from urllib.parse import quote

import jinja2

from mrmend.core.files import Record
from mrmend.core.ownership import write_sealed_page
from mrmend.page.pictures import BACKGROUND_RANGE, REMOVED_RANGE
from mrmend.page.ratings import CONTENT_PREFIX, Rating, match_ratings, written_name

EMBEDDED_BYTES = 30_000_000  # How much of the page may be pictures.
_SCRIPTS = ("common.js", "ratings.js", "list.js", "viewer.js", "details.js", "main.js")


@dataclass(frozen=True)
class Measure:
    """A number that scans have. With `percent`, it and its limits are shares: 0.05 shows as 5%.

    Higher is worse, unless `bad` lies below `doubtful`.
    """

    name: str
    description: str
    unit: str = ""
    percent: bool = False
    doubtful: float | None = None
    bad: float | None = None
    in_table: bool = False


@dataclass(frozen=True)
class Entry:
    """One scan. `content` is a hash of it, and `after` has the values of its repair, if any.

    The keys of `pictures` are among mosaic, background, after and removed. Each is a JPEG, or the
    path of one below the page's folder.
    """

    scan: str
    content: str
    verdict: str
    summary: str
    reasons: list[str] = field(default_factory=list)
    values: dict[str, float | None] = field(default_factory=dict)
    after: dict[str, float | None] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    pictures: dict[str, bytes | Path] = field(default_factory=dict)


def write_page(
    path: Path,
    title: str,
    introduction: str,
    verdicts: Sequence[str],
    measures: Sequence[Measure],
    entries: Sequence[Entry],
    ratings: Mapping[str, Rating],
) -> None:
    """Write the page. `verdicts` and `entries` are worst first.

    Pass all the `ratings` that were read: those that fit no scan here are not shown, but the
    page's export keeps them.
    """
    matched = match_ratings({entry.scan: entry.content for entry in entries}, ratings)
    used = set(map(id, matched.values()))
    study = {
        "verdicts": list(verdicts),
        "measures": [
            asdict(m) | {"doubtful": _number(m.doubtful), "bad": _number(m.bad)} for m in measures
        ],
        "scans": [_record(entry, measures, matched.get(entry.scan)) for entry in entries],
        "otherRatings": [
            {"written": written_name(scan), **asdict(rating)}
            for scan, rating in ratings.items()
            if id(rating) not in used
        ],
        "contentPrefix": CONTENT_PREFIX,
        "ranges": {"removed": REMOVED_RANGE, "background": BACKGROUND_RANGE},
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    page = jinja2.Template(_asset("page.html"), autoescape=True, trim_blocks=True).render(
        title=title,
        introduction=introduction,
        study=_inert(study),
        pictures=map(_inert, _addresses(entries, path.parent)),
        style=style,
        script=script,
        style_hash=_policy_hash(style),
        script_hash=_policy_hash(script),
    )
    write_sealed_page(path, page)


def _record(entry: Entry, measures: Sequence[Measure], rating: Rating | None) -> Record:
    return {
        "name": entry.scan,
        "written": written_name(entry.scan),
        "content": entry.content,
        "verdict": entry.verdict,
        "summary": entry.summary,
        "reasons": entry.reasons,
        "values": [_number(entry.values.get(m.name)) for m in measures],
        "after": [_number(entry.after.get(m.name)) for m in measures] if entry.after else None,
        "facts": [[name, str(fact)] for name, fact in entry.facts.items() if fact],
        "notes": entry.notes,
        "marks": entry.marks,
        "filed": {"rating": rating.rating, "note": rating.note} if rating else None,
    }


def _number(value: float | None) -> float | None:
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None


def _addresses(entries: Sequence[Entry], folder: Path) -> Iterator[dict[str, str]]:
    """Each entry's pictures as URLs: embedded while there is room, and linked from then on."""
    room = EMBEDDED_BYTES
    for entry in entries:
        pictures = {n: p for n, p in entry.pictures.items() if isinstance(p, bytes) or p.is_file()}
        size = sum(len(p) if isinstance(p, bytes) else p.stat().st_size for p in pictures.values())
        room -= size * 4 // 3
        yield {name: _address(picture, folder, room >= 0) for name, picture in pictures.items()}


def _address(picture: bytes | Path, folder: Path, embed: bool) -> str:
    if isinstance(picture, Path):
        if not embed:
            below = (picture.parent.resolve() / picture.name).relative_to(folder.resolve())
            return quote(os.fsencode(below.as_posix()))
        picture = picture.read_bytes()
    return "data:image/jpeg;base64," + base64.b64encode(picture).decode()


def _inert(content: object) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (resources.files("mrmend.page") / "assets" / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
