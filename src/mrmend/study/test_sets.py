"""What finished models are scored on: the study's own test subjects, and each of `test_sets`."""

import re
from dataclasses import dataclass
from pathlib import Path

from mrmend.artifacts.settings import DEFAULTS, NAMES
from mrmend.cohorts.pair_table import DOWNLOADED_TABLE, read_pairs
from mrmend.core.cache import stamps_of
from mrmend.core.config import packaged_config
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.core.inputs import File
from mrmend.evaluation import REAL
from mrmend.scans.listing import list_files
from mrmend.study.cohort import SELECTION_KEYS, Cohort, shards_for
from mrmend.study.settings import MRART, merge
from mrmend.study.sources import with_sources

_MRART_PAIRS = 288
_STYLES = {
    "torchio": "TorchIO's",
    "scanner": "mrmend's scanner style",
    "both": "TorchIO's in half of the draws, and mrmend's scanner style in the rest",
}


@dataclass(frozen=True)
class TestSet:
    """Its scans are those of a `cohort` of its own, or real `pairs`; or else the study's.

    The study's own has no `name`. Stores lie in `work`, and manifests `within` the study's.
    """

    __test__ = False

    name: str
    source: str
    work: str
    shards: int
    artifacts: Record
    draws: int
    single_artifacts: bool
    listing: str = ""
    cohort: Cohort | None = None
    pairs: str | None = None
    downloaded: tuple[str, ...] = ()

    @property
    def within(self) -> str:
        kind = "pairs" if self.pairs else "test_sets"
        return f"{kind}/{self.name}-{self.listing}/" if self.name else ""

    @property
    def has_own_scans(self) -> bool:
        return bool(self.cohort or self.pairs)

    @property
    def results(self) -> str:
        return f"results/test_sets/{self.name}" if self.name else "results"

    @property
    def style(self) -> str:
        """For a caption."""
        return REAL if self.pairs else describe(self.artifacts)

    def about(self) -> Record:
        return {"name": self.name, "source": self.source, "style": self.style}


def describe(artifacts: Record) -> str:
    """The style of these artifacts, and how they differ from the defaults."""
    strength = artifacts.get("strength")
    entries = {name: own for name, own in artifacts.items() if isinstance(own, dict)}
    changed = [name for name, own in entries.items() if own != DEFAULTS.get(name)]
    text = _STYLES[artifacts.get("style", "torchio")]
    text += f", at {strength:g} times the usual strength" if strength else ""
    return text + f", with settings of the study's own for {', '.join(changed)}" * bool(changed)


def test_sets_of(settings: Record, own: TestSet, listings: dict[str, str]) -> dict[str, TestSet]:
    """By name, with the study's `own` first. A job is given the `listings` of its run."""
    sets = {"": own}
    for name, entry in settings["test_sets"].items():
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
            raise MrmendError(f"'{name}' cannot name a test set. Use letters, digits, _ and -.")
        try:
            real = "pairs" in entry
            fields = _of_pairs(entry, settings) if real else _of_draws(entry, settings, own, name)
        except MrmendError as error:
            raise MrmendError(f"`test_sets.{name}`: {error}") from None
        fields["listing"] = listings.get(name) or digest(fields["listing"])
        sets[name] = TestSet(name, work=f"{own.work}/test_sets/{name}", **fields)
    return sets


def _of_draws(entry: Record, settings: Record, own: TestSet, name: str) -> Record:
    artifacts = with_sources(merge(own.artifacts, entry.get("artifacts") or {}))
    for key, usual in (("style", "torchio"), ("strength", 1)):
        if (value := entry.get(key, artifacts.pop(key, usual))) != usual:
            artifacts[key] = value
    if artifacts.get("style") == "scanner":
        ranged = (k for k, v in (entry.get("artifacts") or {}).items() if set(v) - {"probability"})
        for artifact in set(ranged) & set(NAMES):
            raise MrmendError(
                f"the scanner style has its own ranges for {artifact}. Use `strength`."
            )
    fields = {key: entry.get(key, settings[key]) for key in ("draws", "single_artifacts")}
    fields["artifacts"] = artifacts
    if "data" not in entry:
        for key in entry.keys() & SELECTION_KEYS:
            raise MrmendError(f"`{key}` needs `data`.")
        return fields | {"source": own.source, "shards": own.shards, "listing": ""}
    defaults = packaged_config()
    chosen = {key: defaults[key] for key in SELECTION_KEYS} | {"sheet_split": False}
    chosen |= {key: settings[key] for key in ("patterns", "contrast")}
    cohort = Cohort(settings | chosen | entry, f"{own.work}/test_sets/{name}")
    fields |= {"source": cohort.name, "shards": shards_for(cohort.scans, 1), "cohort": cohort}
    return fields | {"listing": (cohort.listing, cohort.work)}


def _of_pairs(entry: Record, settings: Record) -> Record:
    for key in entry.keys() - {"pairs"}:
        raise MrmendError(f"real pairs are scored as they are, and take no `{key}`.")
    fields: Record
    if entry["pairs"] == MRART:
        work = f"work/mrart-{digest(settings['mrart_url'])}"
        fields = {
            "source": "MR-ART",
            "pairs": f"{work}/download/{DOWNLOADED_TABLE}",
            "listing": work,
        }
        count, downloaded = _MRART_PAIRS, [f"{work}/{MRART}.json"]
    else:
        pairs = read_pairs(table := Path(entry["pairs"]))
        paths = dict.fromkeys(pair[role] for pair in pairs for role in ("corrupted", "clean"))
        files = [File.at(table), *(file for path in paths for file in list_files(Path(path)))]
        fields = {"source": table.name, "pairs": str(table), "listing": stamps_of(files)}
        count, downloaded = len(pairs), []
    sizes = {"shards": shards_for(count, 1), "artifacts": {}, "draws": 1, "single_artifacts": False}
    return fields | sizes | {"downloaded": tuple(downloaded)}
