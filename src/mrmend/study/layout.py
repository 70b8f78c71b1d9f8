"""Where a study's files lie. Each folder is named for a hash of the settings that made it.

work/<cohort>/scans/, conformed-*/, corrupted-*/, models/   stores: one file a scan, kept for good
work/<cohort>/jobs-<hash of the download>/                  manifests: what Snakemake tracks
"""

import math
from functools import cache, cached_property
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest, slug
from mrmend.evaluation import UNCORRECTED
from mrmend.scans.formats import TABLE_SUFFIX
from mrmend.scans.inventory import take_inventory
from mrmend.scans.listing import list_files
from mrmend.study.kspace import KspaceLayout
from mrmend.study.models import models_of

# Raise a stage's number when its results change, and stored results of the old code are set aside.
REVISIONS = {"demo": 1, "select": 1, "conform": 1, "corrupt": 1, "train": 1, "strip": 1, "score": 1}
OWN_FOLDERS = ("work", "results", "demo/work", "demo/results")
CORRECTED = "results/corrected"
_SCANS_A_SHARD, _MOST_SHARDS = 100, 32
_IXI_SCANS = 581
_SELECTION_KEYS = ("patterns", "include", "exclude", "sample_sheet", "subject_pattern")


class Study:
    """Paths and parameters for the rules. `settings` are complete and valid."""

    def __init__(self, settings: Record) -> None:
        self.settings, self.models = settings, models_of(settings)
        self.resolutions: list[int] = settings["resolutions"]
        self.selection = {key: settings[key] for key in _SELECTION_KEYS}
        self.prunes: bool = settings["keep"] == "figures"
        self.kept_stores: dict[tuple[str, int], str] = {}  # See `mrmend.study.upgrades`.
        self.manifest = cache(self._manifest)
        data = settings["data"]
        files = []
        if data == "demo":
            self.name, scans = "synthetic heads (demo)", settings["demo_subjects"]
            self.work = f"work/demo-{digest(REVISIONS['demo'], scans)}"
        elif data == "ixi":
            self.name, scans = "IXI", _IXI_SCANS
            self.work = f"work/ixi-{digest(settings['ixi_url'])}"
        else:
            folder = Path(data)
            files = list_files(folder, map(Path, OWN_FOLDERS))
            self.name, scans = folder.name, len(take_inventory(files, folder))
            self.work = f"work/{slug(folder.name)[:40]}-{digest(data)}"
        self.fetched = data in ("demo", "ixi")
        self.download = f"{self.work}/download" if self.fetched else data
        self.shards = min(_MOST_SHARDS, max(1, math.ceil(scans / _SCANS_A_SHARD)))
        listing = digest(REVISIONS["select"], files, self.selection, self._table_stamps())
        self.jobs = f"{self.work}/jobs-{listing}"
        self.kspace = KspaceLayout(settings, self.work, self.jobs, self.name)

    def _table_stamps(self) -> list[tuple[int, int]]:
        lists = [*self.settings["include"], *self.settings["exclude"]]
        tables = [
            *filter(TABLE_SUFFIX.search, lists),
            *filter(None, [self.settings["sample_sheet"]]),
        ]
        for table in tables:
            if not Path(table).is_file():
                raise MrmendError(f"There is no table '{table}'.")
        return [(Path(table).stat().st_size, Path(table).stat().st_mtime_ns) for table in tables]

    # The hash of each stage covers its own settings and those of the stages before it.

    def conform_key(self, size: int) -> str:
        return digest(REVISIONS["conform"], size)

    def corrupt_key(self, size: int) -> str:
        settings = (self.settings["seed"], self.settings["artifacts"])
        return digest(REVISIONS["corrupt"], self.conform_key(size), settings)

    def train_key(self, model: str, size: int, repeat: int) -> str:
        code, tuned = self.models[model].code, self.is_tuned(model)
        recipe = self.recipe(model, size, repeat) | (
            {"learning_rate": self.settings["tuning"]} if tuned else {}
        )
        code = self.kept_stores.get((model, size), code)
        return digest(REVISIONS["train"], self.conform_key(size), code, recipe)

    @cached_property
    def mask_tag(self) -> str:
        return f"{self.settings['bet_engine']}{REVISIONS['strip']}"

    def recipe(self, model: str, size: int, repeat: int) -> Record:
        return self.models[model].recipe(self.settings, size, repeat)

    def is_tuned(self, model: str) -> bool:
        return self.models[model].is_tuned(self.settings)

    # Stores

    def converted_store(self) -> str:
        return f"{self.work}/scans"

    def reconstructed_store(self, model: str, size: int) -> str:
        return f"{self.work}/reconstructed/{model}-{size}"

    def conformed_store(self, size: int) -> str:
        return f"{self.work}/conformed-{size}-{self.conform_key(size)}"

    def corrupted_store(self, size: int) -> str:
        return f"{self.work}/corrupted-{size}-{self.corrupt_key(size)}"

    def model_store(self, model: str, size: int) -> str:
        key = digest(REVISIONS["train"], self.conform_key(size), self.models[model].code)
        return self.kept_stores.get((model, size), f"{self.work}/models/{model}-{size}-{key}")

    # Manifests. A run is a model, a resolution and a repeat.

    def downloaded(self) -> list[str]:
        """The manifest of the rule that makes or fetches the cohort, if one does."""
        return [f"{self.work}/{self.settings['data']}.json"] if self.fetched else []

    def runs(
        self, size: int | None = None, first_repeat: bool = False
    ) -> list[tuple[str, int, int]]:
        repeats = range(1 if first_repeat else self.settings["repeats"])
        sizes = [size] if size else self.resolutions
        return [(model, s, repeat) for model in self.models for s in sizes for repeat in repeats]

    def _manifest(
        self, stage: str, model: str = UNCORRECTED, size: int = 0, repeat: int = 0
    ) -> str:
        """The path of a stage's manifest, with `{shard}` left open if the stage has shards."""
        parts: list[object] = [self.conform_key(size)]
        if model != UNCORRECTED:
            parts.append(self.train_key(model, size, repeat))
        scored = stage in ("score", "prune")
        if scored or stage in ("corrupt", "reconstruct", "strip"):
            parts += [self.corrupt_key(size), self.settings["draws"]]
        if scored or stage in ("reference", "strip"):
            parts += [self.mask_tag, scored and REVISIONS["score"]]
        run = (
            f"{size}"
            if stage in ("conform", "corrupt", "reference")
            else f"{model}-{size}-{repeat}"
        )
        shard = "" if stage in ("tune", "train", "prune") else "-{shard}"
        return f"{self.jobs}/{stage}/{run}-{digest(parts)}{shard}.json"

    def manifests(self, stage: str, *run: str | int) -> list[str]:
        """`manifest`, for every shard."""
        pattern = self.manifest(stage, *run)
        return [pattern.replace("{shard}", str(shard)) for shard in range(self.shards)]

    def corrected(self) -> list[str]:
        """The manifests of `snakemake correct`. Like its volumes, they are of the last settings."""
        return [f"{CORRECTED}/.shards/{shard}.json" for shard in range(self.shards)]

    def trained_mend(self) -> str:
        """The manifest of the Mend that the shipped weights start from."""
        if "mend" not in self.models:
            raise MrmendError("The shipped weights start from `mend`. Add it to `models`.")
        return self.manifest("train", "mend", max(self.resolutions))

    def about(self) -> Record:
        """The facts that figures state; see `mrmend.evaluation.about`."""
        minutes, steps = self.settings["minutes"], self.settings["steps"]
        return {
            "cohort": self.name,
            "resolutions": self.resolutions,
            "budget": f"{minutes:g} min" if minutes else f"{steps:,} steps",
            "draws": self.settings["draws"],
            "repeats": self.settings["repeats"],
            "engine": self.settings["bet_engine"],
            "labels": {name: model.label for name, model in self.models.items()},
        }
